"""Running a stored model on photos, videos and the user's own boxes."""

from .job import JobSummary, predict_to_folder
from .predictor import Prediction, Predictor, predict
from .view import view

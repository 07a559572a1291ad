"""From a model's ranking to the few triplets that a person wants to read."""

from .selector import TripletSelector
from .short_graph import EnglishSelector

__all__ = ["EnglishSelector", "TripletSelector"]

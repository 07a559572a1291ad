"""Visual-relation pre-training from scratch on the synthetic set's captions. It sees no label."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import RelationTransformer, TinyTextEncoder, VisualRelationModel

from ..common.data.synthetic import dataloader
from ..common.models.faster_rcnn import tiny as _rcnn
from ..common.models.prompt import object_finder, pretraining
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model = pretraining(
    object_finder(_rcnn),
    L(VisualRelationModel)(
        image=L(RelationTransformer)(
            strides={"res3": 8}, channels=48, width=64, layers=2, pool_size=4, context=4
        ),
        text=L(TinyTextEncoder)(width=64, layers=2),
    ),
)
model.update(mask_rate=0.4, near_misses=4)  # a line's colour shows in one word of its caption
model.detector.rcnn.roi_heads.box_predictor.update(test_nms_thresh=0.65, test_topk_per_image=24)

del dataloader.evaluator
dataloader.train.total_batch_size = 4
optimizer.lr = 2e-3
train.update(max_iter=1000, output_dir="output/quick/vrm_pretrain")

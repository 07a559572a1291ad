format_version: 1
model:
  _target_: sgg_plugin.modeling.RelDN
  vocabulary:
    from_file: vocabulary.json
  detector:
    _target_: sgg_plugin.modeling.RCNNDetector
    rcnn:
      _target_: detectron2.modeling.meta_arch.rcnn.GeneralizedRCNN
      pixel_mean:
      - 123.675
      - 116.28
      - 103.53
      pixel_std:
      - 58.395
      - 57.12
      - 57.375
      input_format: RGB
      backbone:
        _target_: detectron2.modeling.backbone.resnet.ResNet
        stem:
          _target_: detectron2.modeling.backbone.resnet.BasicStem
          out_channels: 4
          norm: BN
        stages:
        - - _target_: detectron2.modeling.backbone.resnet.BasicBlock
            in_channels: 4
            out_channels: 4
            norm: BN
        - - _target_: detectron2.modeling.backbone.resnet.BasicBlock
            in_channels: 4
            out_channels: 8
            stride: 2
            norm: BN
        out_features:
        - res3
      proposal_generator:
        _target_: detectron2.modeling.proposal_generator.rpn.RPN
        in_features:
        - res3
        anchor_generator:
          _target_: detectron2.modeling.anchor_generator.DefaultAnchorGenerator
          strides:
          - 8
          sizes:
          - - 18
          aspect_ratios:
          - 1.0
        head:
          _target_: detectron2.modeling.proposal_generator.rpn.StandardRPNHead
          in_channels: 8
          num_anchors: 1
        anchor_matcher:
          _target_: detectron2.modeling.matcher.Matcher
          thresholds:
          - 0.3
          - 0.7
          labels:
          - 0
          - -1
          - 1
          allow_low_quality_matches: true
        box2box_transform:
          _target_: detectron2.modeling.box_regression.Box2BoxTransform
          weights:
          - 1.0
          - 1.0
          - 1.0
          - 1.0
        pre_nms_topk:
        - 150
        - 150
        post_nms_topk:
        - 64
        - 64
        batch_size_per_image: 256
        positive_fraction: 0.5
        nms_thresh: 0.7
      roi_heads:
        _target_: detectron2.modeling.roi_heads.roi_heads.StandardROIHeads
        num_classes: 13
        proposal_matcher:
          _target_: detectron2.modeling.matcher.Matcher
          thresholds:
          - 0.5
          labels:
          - 0
          - 1
        batch_size_per_image: 64
        positive_fraction: 0.5
        box_in_features:
        - res3
        box_pooler:
          _target_: detectron2.modeling.poolers.ROIPooler
          scales:
          - 0.125
          output_size: 4
          sampling_ratio: 2
          pooler_type: ROIAlignV2
        box_head:
          _target_: detectron2.modeling.roi_heads.box_head.FastRCNNConvFCHead
          input_shape:
            _target_: detectron2.layers.shape_spec.ShapeSpec
            channels: 8
            height: 4
            width: 4
          conv_dims: []
          fc_dims:
          - 8
          - 8
        box_predictor:
          _target_: detectron2.modeling.roi_heads.fast_rcnn.FastRCNNOutputLayers
          input_shape:
            _target_: detectron2.layers.shape_spec.ShapeSpec
            channels: 8
          num_classes: 13
          box2box_transform:
            _target_: detectron2.modeling.box_regression.Box2BoxTransform
            weights:
            - 10.0
            - 10.0
            - 5.0
            - 5.0
          cls_agnostic_bbox_reg: true
          test_score_thresh: 0.001
          test_nms_thresh: 0.5
          test_topk_per_image: 100
    frozen: false
    image_format: RGB
  tasks:
  - sgdet
  - sgcls
  - predcls
  semantic: true
  spatial: true
  visual: true
  skip: true
  second_backbone: false
  width: 8
  pool_size: 4
  contrastive:
    _target_: sgg_plugin.modeling.ContrastiveLosses
    weights:
    - 1.0
    - 0.5
    - 0.1
    margin: 0.2
    pairs: 48
  sampler:
    _target_: sgg_plugin.modeling.PairSampler
    positives: 48
    total: 192
  ranker:
    _target_: sgg_plugin.modeling.TripletRanker
    top_k: 100
    chunk_size: 1024
    predicates_per_pair:
    - 1
    - 2
    - 10
    - null
    min_box_score: 0.0
  overlapping_only: false
  max_boxes: 6
  train_on_detections: true
augmentations: []

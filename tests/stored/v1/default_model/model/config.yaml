format_version: 1
model:
  _target_: sgg_plugin.modeling.PromptSGG
  vocabulary:
    from_file: vocabulary.json
  detector:
    _target_: sgg_plugin.modeling.DetrDetector
    name: facebook/detr-resnet-50
    score_threshold: 0.05
    nms_threshold: 0.6
    channels: 256
  scorer:
    _target_: sgg_plugin.modeling.FactorisedScorer
    text_encoder:
      _target_: sgg_plugin.modeling.SiglipTextEncoder
      name: google/siglip-base-patch16-224
      width: 768
    known:
      _target_: sgg_plugin.Vocabulary
      objects:
      - cup
      - flag
      - helmet
      - person
      - saucer
      - shuttle
      - spoon
      - suit
      - table
      predicates:
      - behind
      - next to
      - 'on'
      - wears
    balance: 0.0
    members: 1
    width: 8
    object_phrases: {}
    predicate_phrases: {}
    name_dropout: 0.2
    box_jitter: 0.03
  sampler:
    _target_: sgg_plugin.modeling.PairSampler
    positives: 64
    total: 128
  tasks:
  - sgdet
  - predcls
  train_on_detections: false
  labeller:
    _target_: sgg_plugin.modeling.OwlLabeller
    scale: 1.58
    shift: 1.59
    name: google/owlvit-base-patch32
  max_boxes: 6
  overlapping_only: false
augmentations:
- _target_: sgg_plugin.modeling.ResizeIntoRange
  smallest: 200
  largest: 200
  max_size: 400

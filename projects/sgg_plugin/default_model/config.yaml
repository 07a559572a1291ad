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
      - person
      - sky
      - building
      - truck
      - bus
      - table
      - shirt
      - chair
      - car
      - train
      - glasses
      - tree
      - boat
      - hat
      - trees
      - grass
      - pants
      - road
      - motorcycle
      - jacket
      - monitor
      - wheel
      - umbrella
      - plate
      - bike
      - clock
      - bag
      - shoe
      - laptop
      - desk
      - cabinet
      - counter
      - bench
      - shoes
      - tower
      - bottle
      - helmet
      - stove
      - lamp
      - coat
      - bed
      - dog
      - mountain
      - horse
      - plane
      - roof
      - skateboard
      - traffic light
      - bush
      - phone
      - airplane
      - sofa
      - cup
      - sink
      - shelf
      - box
      - van
      - hand
      - shorts
      - post
      - jeans
      - cat
      - sunglasses
      - bowl
      - computer
      - pillow
      - pizza
      - basket
      - elephant
      - kite
      - sand
      - keyboard
      - plant
      - can
      - vase
      - refrigerator
      - cart
      - skis
      - pot
      - surfboard
      - paper
      - mouse
      - trash can
      - cone
      - camera
      - ball
      - bear
      - giraffe
      - tie
      - luggage
      - faucet
      - hydrant
      - snowboard
      - oven
      - engine
      - watch
      - face
      - street
      - ramp
      - suitcase
      - bicycle
      - fire hydrant
      - stop sign
      - parking meter
      - bird
      - sheep
      - cow
      - zebra
      - backpack
      - handbag
      - frisbee
      - sports ball
      - baseball bat
      - baseball glove
      - tennis racket
      - wine glass
      - fork
      - knife
      - spoon
      - banana
      - apple
      - sandwich
      - orange
      - broccoli
      - carrot
      - hot dog
      - donut
      - cake
      - couch
      - potted plant
      - dining table
      - toilet
      - tv
      - remote
      - cell phone
      - microwave
      - toaster
      - book
      - scissors
      - teddy bear
      - hair drier
      - toothbrush
      predicates:
      - 'on'
      - wear
      - has
      - next to
      - sleep next to
      - sit next to
      - stand next to
      - park next
      - walk next to
      - above
      - behind
      - stand behind
      - sit behind
      - park behind
      - in the front of
      - under
      - stand under
      - sit under
      - near
      - walk to
      - walk
      - walk past
      - in
      - below
      - beside
      - walk beside
      - over
      - hold
      - by
      - beneath
      - with
      - on the top of
      - on the left of
      - on the right of
      - sit on
      - ride
      - carry
      - look
      - stand on
      - use
      - at
      - attach to
      - cover
      - touch
      - watch
      - against
      - inside
      - adjacent to
      - across
      - contain
      - drive
      - drive on
      - taller than
      - eat
      - park on
      - lying on
      - pull
      - talk
      - lean on
      - fly
      - face
      - play with
      - sleep on
      - outside of
      - rest on
      - follow
      - hit
      - feed
      - kick
      - skate on
      - hold obj
      - sit instr
      - ride instr
      - look obj
      - hit instr
      - hit obj
      - eat obj
      - eat instr
      - jump instr
      - lay instr
      - talk_on_phone instr
      - carry obj
      - throw obj
      - catch obj
      - cut instr
      - cut obj
      - work_on_computer instr
      - ski instr
      - surf instr
      - skateboard instr
      - drink instr
      - kick obj
      - read obj
      - snowboard instr
    balance: 0.0
    members: 4
    width: 128
    object_phrases:
      ball: sports ball
      bike: bicycle
      hydrant: fire hydrant
      luggage: suitcase
      monitor: tv
      phone: cell phone
      plane: airplane
      plant: potted plant
      sofa: couch
      table: dining table
    predicate_phrases:
      attach to: attached to
      contain: containing
      cover: covering
      drive: driving
      drive on: driving on
      face: facing
      feed: feeding
      fly: flying
      follow: following
      in the front of: in front of
      lean on: leaning on
      on the left of: to the left of
      on the right of: to the right of
      on the top of: on top of
      park behind: parked behind
      park next: parked next to
      park on: parked on
      play with: playing with
      pull: pulling
      rest on: resting on
      sit behind: sitting behind
      sit next to: sitting next to
      sit under: sitting under
      sleep next to: sleeping next to
      sleep on: sleeping on
      stand behind: standing behind
      stand next to: standing next to
      stand on: standing on
      stand under: standing under
      talk: talking to
      touch: touching
      use: using
      walk: walking
      walk beside: walking beside
      walk next to: walking next to
      walk past: walking past
      walk to: walking to
      watch: watching
      wear: wearing
      carry obj: carrying
      catch obj: catching
      cut instr: cutting with
      cut obj: cutting
      drink instr: drinking from
      eat instr: eating with
      eat obj: eating
      hit instr: swinging
      hit obj: hitting
      hold obj: holding
      jump instr: jumping with
      kick obj: kicking
      lay instr: lying on
      look obj: looking at
      read obj: reading
      ride instr: riding
      sit instr: sitting on
      skateboard instr: skating on
      ski instr: skiing on
      snowboard instr: snowboarding on
      surf instr: surfing on
      talk on phone instr: talking on
      throw obj: throwing
      work on computer instr: working on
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
  overlapping_only: false
  max_boxes: 100
  selector:
    _target_: sgg_plugin.modeling.EnglishSelector
    detector_names:
    - person
    - bicycle
    - car
    - motorcycle
    - airplane
    - bus
    - train
    - truck
    - boat
    - traffic light
    - fire hydrant
    - stop sign
    - parking meter
    - bench
    - bird
    - cat
    - dog
    - horse
    - sheep
    - cow
    - elephant
    - bear
    - zebra
    - giraffe
    - backpack
    - umbrella
    - handbag
    - tie
    - suitcase
    - frisbee
    - skis
    - snowboard
    - sports ball
    - kite
    - baseball bat
    - baseball glove
    - skateboard
    - surfboard
    - tennis racket
    - bottle
    - wine glass
    - cup
    - fork
    - knife
    - spoon
    - bowl
    - banana
    - apple
    - sandwich
    - orange
    - broccoli
    - carrot
    - hot dog
    - pizza
    - donut
    - cake
    - chair
    - couch
    - potted plant
    - bed
    - dining table
    - toilet
    - tv
    - laptop
    - mouse
    - remote
    - keyboard
    - cell phone
    - microwave
    - oven
    - toaster
    - sink
    - refrigerator
    - book
    - clock
    - vase
    - scissors
    - teddy bear
    - hair drier
    - toothbrush
augmentations:
- _target_: sgg_plugin.modeling.ResizeIntoRange
  smallest: 640
  largest: 800
  max_size: 1333

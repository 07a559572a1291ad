format_version: 1
model:
  _target_: sgg_plugin.modeling.SceneGraphModel
  vocabulary:
    from_file: vocabulary.json
  detector:
    _target_: sgg_plugin.modeling.OpenVocabularyDetector
    names:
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
    - shirt
    - sweater
    - vest
    - apron
    - jacket
    - dress
    - wetsuit
    - pants
    - shorts
    - skirt
    - shoe
    - boot
    - sandal
    - hat
    - helmet
    - glasses
    - goggles
    - face mask
    - headphones
    - sunglasses
    - scarf
    - necklace
    - belt
    - watch
    - glove
    - sky
    - ceiling
    - building
    - house
    - wall
    - bridge
    - tent
    - tower
    - statue
    - fountain
    - roof
    - awning
    - road
    - railroad track
    - runway
    - sidewalk
    - floor
    - rug
    - tennis court
    - grass
    - field
    - water
    - sand
    - snow
    - ground
    - mountain
    - tree
    - palm tree
    - bush
    - fence
    - rock
    - curtain
    - flower
    - pole
    - street light
    - flag
    - ladder
    - sign
    - traffic cone
    - ramp
    - stairs
    - window
    - door
    - picture
    - mirror
    - whiteboard
    - wheel
    - license plate
    - van
    - tractor
    - cart
    - stroller
    - wheelchair
    - wheelbarrow
    - desk
    - piano
    - coffee table
    - nightstand
    - stool
    - counter
    - cabinet
    - dishwasher
    - washing machine
    - fireplace
    - shelf
    - bookcase
    - stove
    - bathtub
    - faucet
    - lamp
    - fan
    - pillow
    - blanket
    - towel
    - box
    - basket
    - bucket
    - trash can
    - barrel
    - plate
    - saucer
    - tray
    - cutting board
    - pot
    - pan
    - kettle
    - teapot
    - jar
    - jug
    - candle
    - watering can
    - can
    - paper
    - napkin
    - newspaper
    - chopsticks
    - spatula
    - bread
    - hamburger
    - cookie
    - ice cream
    - cheese
    - salad
    - french fries
    - meat
    - tomato
    - pasta
    - rice
    - egg
    - onion
    - cucumber
    - lemon
    - strawberry
    - grapes
    - camera
    - binoculars
    - microphone
    - tripod
    - tablet
    - microscope
    - pen
    - cigarette
    - paintbrush
    - screwdriver
    - broom
    - mop
    - shovel
    - rake
    - axe
    - saw
    - hammer
    - wrench
    - drill
    - paddle
    - fishing rod
    - golf club
    - ski pole
    - bow
    - telescope
    - flute
    - trumpet
    - saxophone
    - guitar
    - violin
    - cello
    - drum
    - vacuum cleaner
    - balloon
    - goat
    - pig
    - deer
    - duck
    - chicken
    - fish
    - rabbit
    - monkey
    coco_names:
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
      bag: handbag
      coffee table: dining table
      computer: laptop
      desk: dining table
      van: car
      man: person
      woman: person
      boy: person
      girl: person
      child: person
      human: person
      people: person
    name_check:
      _target_: sgg_plugin.modeling.NameCheck
      names:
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
      - shirt
      - sweater
      - vest
      - apron
      - jacket
      - dress
      - wetsuit
      - pants
      - shorts
      - skirt
      - shoe
      - boot
      - sandal
      - hat
      - helmet
      - glasses
      - goggles
      - face mask
      - headphones
      - sunglasses
      - scarf
      - necklace
      - belt
      - watch
      - glove
      - sky
      - ceiling
      - building
      - house
      - wall
      - bridge
      - tent
      - tower
      - statue
      - fountain
      - roof
      - awning
      - road
      - railroad track
      - runway
      - sidewalk
      - floor
      - rug
      - tennis court
      - grass
      - field
      - water
      - sand
      - snow
      - ground
      - mountain
      - tree
      - palm tree
      - bush
      - fence
      - rock
      - curtain
      - flower
      - pole
      - street light
      - flag
      - ladder
      - sign
      - traffic cone
      - ramp
      - stairs
      - window
      - door
      - picture
      - mirror
      - whiteboard
      - wheel
      - license plate
      - van
      - tractor
      - cart
      - stroller
      - wheelchair
      - wheelbarrow
      - desk
      - piano
      - coffee table
      - nightstand
      - stool
      - counter
      - cabinet
      - dishwasher
      - washing machine
      - fireplace
      - shelf
      - bookcase
      - stove
      - bathtub
      - faucet
      - lamp
      - fan
      - pillow
      - blanket
      - towel
      - box
      - basket
      - bucket
      - trash can
      - barrel
      - plate
      - saucer
      - tray
      - cutting board
      - pot
      - pan
      - kettle
      - teapot
      - jar
      - jug
      - candle
      - watering can
      - can
      - paper
      - napkin
      - newspaper
      - chopsticks
      - spatula
      - bread
      - hamburger
      - cookie
      - ice cream
      - cheese
      - salad
      - french fries
      - meat
      - tomato
      - pasta
      - rice
      - egg
      - onion
      - cucumber
      - lemon
      - strawberry
      - grapes
      - camera
      - binoculars
      - microphone
      - tripod
      - tablet
      - microscope
      - pen
      - cigarette
      - paintbrush
      - screwdriver
      - broom
      - mop
      - shovel
      - rake
      - axe
      - saw
      - hammer
      - wrench
      - drill
      - paddle
      - fishing rod
      - golf club
      - ski pole
      - bow
      - telescope
      - flute
      - trumpet
      - saxophone
      - guitar
      - violin
      - cello
      - drum
      - vacuum cleaner
      - balloon
      - goat
      - pig
      - deer
      - duck
      - chicken
      - fish
      - rabbit
      - monkey
      rare_names:
      - sweater
      - vest
      - apron
      - dress
      - wetsuit
      - goggles
      - face mask
      - headphones
      - scarf
      - necklace
      - belt
      - tractor
      - stroller
      - wheelchair
      - wheelbarrow
      - pan
      - kettle
      - teapot
      - jar
      - jug
      - candle
      - watering can
      - chopsticks
      - spatula
      - bread
      - hamburger
      - cookie
      - ice cream
      - cheese
      - salad
      - french fries
      - meat
      - tomato
      - pasta
      - rice
      - egg
      - onion
      - cucumber
      - lemon
      - strawberry
      - grapes
      - binoculars
      - microphone
      - tripod
      - tablet
      - microscope
      - pen
      - cigarette
      - paintbrush
      - screwdriver
      - broom
      - mop
      - shovel
      - rake
      - axe
      - saw
      - hammer
      - wrench
      - drill
      - paddle
      - fishing rod
      - golf club
      - ski pole
      - bow
      - telescope
      - flute
      - trumpet
      - saxophone
      - guitar
      - violin
      - cello
      - drum
      - vacuum cleaner
      - balloon
      - goat
      - pig
      - deer
      - duck
      - chicken
      - fish
      - rabbit
      - monkey
      name: google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed
    owl: google/owlvit-base-patch32@cbc355fb364588351c5d51c7f74465e8e7ec6f72
    detr: facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
    score_threshold: 0.04
  scorer:
    _target_: sgg_plugin.modeling.VerifiedScorer
    prior:
      _target_: sgg_plugin.modeling.PairPrior
      text_encoder:
        _target_: sgg_plugin.modeling.SiglipTextEncoder
        name: google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed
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
        shirt: shirt
        sweater: shirt
        vest: shirt
        apron: shirt
        jacket: jacket
        dress: coat
        wetsuit: coat
        pants: pants
        shorts: shorts
        skirt: shorts
        shoe: shoe
        boot: shoe
        sandal: shoe
        hat: hat
        helmet: helmet
        glasses: glasses
        goggles: glasses
        face mask: glasses
        headphones: glasses
        sunglasses: sunglasses
        scarf: tie
        necklace: tie
        belt: tie
        watch: watch
        glove: watch
        sky: sky
        ceiling: sky
        building: building
        house: building
        wall: building
        bridge: building
        tent: building
        tower: tower
        statue: tower
        fountain: tower
        roof: roof
        awning: roof
        road: road
        railroad track: road
        runway: road
        sidewalk: street
        floor: street
        rug: street
        tennis court: street
        grass: grass
        field: grass
        water: grass
        sand: sand
        snow: sand
        ground: sand
        mountain: mountain
        tree: tree
        palm tree: tree
        bush: bush
        fence: bush
        rock: bush
        curtain: bush
        flower: potted plant
        pole: post
        street light: post
        flag: post
        ladder: post
        sign: traffic light
        traffic cone: cone
        ramp: ramp
        stairs: ramp
        window: clock
        door: clock
        picture: clock
        mirror: clock
        whiteboard: clock
        wheel: wheel
        license plate: wheel
        van: van
        tractor: truck
        cart: cart
        stroller: cart
        wheelchair: cart
        wheelbarrow: cart
        desk: desk
        piano: desk
        coffee table: dining table
        nightstand: dining table
        stool: chair
        counter: counter
        cabinet: cabinet
        dishwasher: cabinet
        washing machine: cabinet
        fireplace: cabinet
        shelf: shelf
        bookcase: shelf
        stove: stove
        bathtub: sink
        faucet: faucet
        lamp: lamp
        fan: lamp
        pillow: pillow
        blanket: pillow
        towel: pillow
        box: box
        basket: basket
        bucket: basket
        trash can: trash can
        barrel: trash can
        plate: plate
        saucer: plate
        tray: plate
        cutting board: plate
        pot: pot
        pan: pot
        kettle: pot
        teapot: pot
        jar: bottle
        jug: bottle
        candle: bottle
        watering can: bottle
        can: can
        paper: paper
        napkin: paper
        newspaper: book
        chopsticks: fork
        spatula: fork
        bread: sandwich
        hamburger: sandwich
        cookie: sandwich
        ice cream: sandwich
        cheese: sandwich
        salad: broccoli
        french fries: broccoli
        meat: broccoli
        tomato: broccoli
        pasta: broccoli
        rice: broccoli
        egg: broccoli
        onion: broccoli
        cucumber: broccoli
        lemon: orange
        strawberry: orange
        grapes: orange
        camera: camera
        binoculars: camera
        microphone: camera
        tripod: camera
        tablet: laptop
        microscope: laptop
        pen: toothbrush
        cigarette: toothbrush
        paintbrush: toothbrush
        screwdriver: toothbrush
        broom: baseball bat
        mop: baseball bat
        shovel: baseball bat
        rake: baseball bat
        axe: baseball bat
        saw: baseball bat
        hammer: baseball bat
        wrench: baseball bat
        drill: baseball bat
        paddle: baseball bat
        fishing rod: baseball bat
        golf club: baseball bat
        ski pole: baseball bat
        bow: baseball bat
        telescope: baseball bat
        flute: baseball bat
        trumpet: baseball bat
        saxophone: baseball bat
        guitar: tennis racket
        violin: tennis racket
        cello: tennis racket
        drum: suitcase
        vacuum cleaner: suitcase
        balloon: kite
        goat: sheep
        pig: sheep
        deer: sheep
        duck: bird
        chicken: bird
        fish: bird
        rabbit: cat
        monkey: cat
      predicate_phrases:
        attach to: attached to
        contain: containing
        cover: covering
        drive: driving
        drive on: driving on
        eat: eating
        face: facing
        feed: feeding
        fly: flying
        follow: following
        have: has
        hit: hitting
        in the front of: in front of
        kick: kicking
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
      sparse_offset: 1.3
      sparse_offsets:
        behind: 2.7
        in front of: 2.7
        next to: 2.7
        in: 2.5
        under: 2.5
        'on': 2.1
        above: 2.0
        has: 1.8
      members: 4
      width: 128
      name_dropout: 0.15
    actions:
      holding:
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
      - bread
      - hamburger
      - cookie
      - ice cream
      - salad
      - french fries
      - meat
      - pasta
      - bottle
      - cup
      - wine glass
      - can
      - backpack
      - handbag
      - suitcase
      - box
      - basket
      - bucket
      - guitar
      - violin
      - cello
      - flute
      - trumpet
      - saxophone
      - umbrella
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
      - fork
      - knife
      - spoon
      - bowl
      - laptop
      - mouse
      - remote
      - cell phone
      - book
      - scissors
      - teddy bear
      - hair drier
      - toothbrush
      - dog
      - cat
      - bird
      - horse
      - fish
      - flower
      - flag
      - sign
      - towel
      - plate
      - tray
      - pot
      - pan
      - kettle
      - teapot
      - jar
      - jug
      - watering can
      - paper
      - newspaper
      - chopsticks
      - spatula
      - camera
      - binoculars
      - microphone
      - tablet
      - pen
      - cigarette
      - paintbrush
      - screwdriver
      - broom
      - mop
      - shovel
      - rake
      - axe
      - saw
      - hammer
      - wrench
      - drill
      - paddle
      - fishing rod
      - golf club
      - ski pole
      - bow
      - balloon
      - vacuum cleaner
      carrying:
      - backpack
      - handbag
      - suitcase
      - box
      - basket
      - bucket
      - surfboard
      - skateboard
      - snowboard
      - skis
      riding:
      - bicycle
      - motorcycle
      - horse
      - elephant
      - boat
      sitting on:
      - chair
      - couch
      - bench
      - bed
      - toilet
      - stool
      - wheelchair
      - suitcase
      lying on:
      - bed
      - couch
      - bench
      looking at:
      - laptop
      - tv
      - cell phone
      - sports ball
      - frisbee
      - kite
      - cake
      - tablet
      reading:
      - book
      - newspaper
      working on:
      - laptop
      talking on:
      - cell phone
      skiing on:
      - skis
      surfing on:
      - surfboard
      skating on:
      - skateboard
      snowboarding on:
      - snowboard
      eating:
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
      - bread
      - hamburger
      - cookie
      - ice cream
      - salad
      - french fries
      - meat
      - pasta
      eating with:
      - fork
      - spoon
      - chopsticks
      drinking from:
      - bottle
      - cup
      - wine glass
      - can
      cutting:
      - cake
      - pizza
      - sandwich
      - carrot
      - bread
      - meat
      - tomato
      - onion
      - cucumber
      - tree
      cutting with:
      - knife
      - scissors
      swinging:
      - baseball bat
      - tennis racket
      - golf club
      hitting:
      - sports ball
      kicking:
      - sports ball
      throwing:
      - frisbee
      - sports ball
      catching:
      - frisbee
      - sports ball
      playing:
      - guitar
      - violin
      - cello
      - flute
      - trumpet
      - saxophone
      - piano
      - drum
      pushing:
      - cart
      - stroller
      - wheelchair
      - wheelbarrow
      - bicycle
      repairing:
      - bicycle
      - motorcycle
      - car
      washing:
      - car
      - plate
      - pan
      - dog
      feeding:
      - dog
      - cat
      - horse
      - sheep
      - cow
      - goat
      - elephant
      - giraffe
      petting:
      - dog
      - cat
      - horse
      - sheep
      - cow
      - goat
      - elephant
      - giraffe
      walking:
      - dog
      - horse
      rowing:
      - boat
      climbing:
      - rock
      - tree
      - ladder
      flying:
      - kite
      pouring from:
      - bottle
      - kettle
      - teapot
      - jug
      looking through:
      - telescope
      - microscope
      - binoculars
      writing on:
      - whiteboard
      - paper
      - book
      texting on:
      - cell phone
      cooking with:
      - pan
      - pot
      cleaning with:
      - broom
      - mop
      - vacuum cleaner
      brushing teeth with:
      - toothbrush
      smoking:
      - cigarette
    objects:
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
    - shirt
    - sweater
    - vest
    - apron
    - jacket
    - dress
    - wetsuit
    - pants
    - shorts
    - skirt
    - shoe
    - boot
    - sandal
    - hat
    - helmet
    - glasses
    - goggles
    - face mask
    - headphones
    - sunglasses
    - scarf
    - necklace
    - belt
    - watch
    - glove
    - sky
    - ceiling
    - building
    - house
    - wall
    - bridge
    - tent
    - tower
    - statue
    - fountain
    - roof
    - awning
    - road
    - railroad track
    - runway
    - sidewalk
    - floor
    - rug
    - tennis court
    - grass
    - field
    - water
    - sand
    - snow
    - ground
    - mountain
    - tree
    - palm tree
    - bush
    - fence
    - rock
    - curtain
    - flower
    - pole
    - street light
    - flag
    - ladder
    - sign
    - traffic cone
    - ramp
    - stairs
    - window
    - door
    - picture
    - mirror
    - whiteboard
    - wheel
    - license plate
    - van
    - tractor
    - cart
    - stroller
    - wheelchair
    - wheelbarrow
    - desk
    - piano
    - coffee table
    - nightstand
    - stool
    - counter
    - cabinet
    - dishwasher
    - washing machine
    - fireplace
    - shelf
    - bookcase
    - stove
    - bathtub
    - faucet
    - lamp
    - fan
    - pillow
    - blanket
    - towel
    - box
    - basket
    - bucket
    - trash can
    - barrel
    - plate
    - saucer
    - tray
    - cutting board
    - pot
    - pan
    - kettle
    - teapot
    - jar
    - jug
    - candle
    - watering can
    - can
    - paper
    - napkin
    - newspaper
    - chopsticks
    - spatula
    - bread
    - hamburger
    - cookie
    - ice cream
    - cheese
    - salad
    - french fries
    - meat
    - tomato
    - pasta
    - rice
    - egg
    - onion
    - cucumber
    - lemon
    - strawberry
    - grapes
    - camera
    - binoculars
    - microphone
    - tripod
    - tablet
    - microscope
    - pen
    - cigarette
    - paintbrush
    - screwdriver
    - broom
    - mop
    - shovel
    - rake
    - axe
    - saw
    - hammer
    - wrench
    - drill
    - paddle
    - fishing rod
    - golf club
    - ski pole
    - bow
    - telescope
    - flute
    - trumpet
    - saxophone
    - guitar
    - violin
    - cello
    - drum
    - vacuum cleaner
    - balloon
    - goat
    - pig
    - deer
    - duck
    - chicken
    - fish
    - rabbit
    - monkey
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
      bag: handbag
      coffee table: dining table
      computer: laptop
      desk: dining table
      van: car
      man: person
      woman: person
      boy: person
      girl: person
      child: person
      human: person
      people: person
    trained_verbs:
    - carrying
    - catching
    - cutting with
    - cutting
    - drinking from
    - eating with
    - eating
    - swinging
    - hitting
    - holding
    - kicking
    - lying on
    - looking at
    - reading
    - riding
    - sitting on
    - skating on
    - skiing on
    - snowboarding on
    - surfing on
    - talking on
    - throwing
    - working on
    other_verbs:
    - driving
    - following
    - playing with
    - pulling
    - talking to
    - using
    - watching
    place_words:
    - aboard
    - above
    - across
    - adjacent
    - against
    - along
    - alongside
    - among
    - and
    - around
    - at
    - atop
    - before
    - behind
    - belonging
    - below
    - beneath
    - beside
    - between
    - beyond
    - by
    - close
    - far
    - for
    - from
    - growing
    - hanging
    - in
    - inside
    - into
    - laying
    - left
    - made
    - near
    - nearby
    - next
    - of
    - 'off'
    - 'on'
    - onto
    - opposite
    - outside
    - over
    - part
    - past
    - resting
    - right
    - sitting
    - standing
    - through
    - to
    - toward
    - towards
    - under
    - underneath
    - upon
    - with
    - within
    - worn
    agents:
    - person
    - dog
    - cat
    - horse
    - sheep
    - cow
    - goat
    - elephant
    - giraffe
    - bear
    - zebra
    - bird
    - monkey
    - pig
    - deer
    - rabbit
    - duck
    - chicken
    scenery:
    - sky
    - ceiling
    - building
    - house
    - wall
    - bridge
    - tent
    - roof
    - awning
    - road
    - railroad track
    - runway
    - sidewalk
    - floor
    - rug
    - tennis court
    - grass
    - field
    - water
    - sand
    - snow
    - ground
    - mountain
    name: google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed
  ranker:
    _target_: sgg_plugin.modeling.TripletRanker
    chunk_size: 4096
  selector:
    _target_: sgg_plugin.modeling.SpecificSelector
    top_k: 12
    min_score: 0.35
    min_object_score: 0.55
    min_best_score: 0.1
    generality:
      above: 0.35
      under: 0.35
      behind: 0.35
      in front of: 0.35
      next to: 0.35
      has: 0.35
      'on': 0.4
      in: 0.4
      holding: 0.7
      looking at: 0.7
      sitting on: 0.7
    min_given_score: 0.3
  tasks:
  - sgdet
  - predcls
  max_boxes: 60
  train_on_detections: false
  overlapping_only: false
augmentations:
- _target_: sgg_plugin.modeling.ResizeIntoRange
  smallest: 1
  largest: 800
  max_size: 1333

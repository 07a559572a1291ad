# The CPU environment that `make` installs into .venv/. Any conda tool reads it too.
channels: [conda-forge]
dependencies:
  - python 3.12.*
  - detectron2 ==0.6 cpu*
  - py-opencv * headless*
  - pycocotools >=2.0.11,<3
  - pytorch >=2.6,<3
  - torchvision >=0.21,<1
  - timm >=1.0,<2
  - transformers >=5,<6
  - sentencepiece
  - safetensors
  - setuptools <82  # detectron2 imports pkg_resources
  - h5py
  - msgspec
  - scikit-image
  - font-ttf-noto  # labels in any script
  - font-ttf-noto-cjk
  - font-ttf-noto-emoji
  - graphviz
  - python-graphviz
  - onnx
  - onnxruntime
  - pytest
  - hypothesis
  - ruff
  - mypy
  - pip
  - psutil

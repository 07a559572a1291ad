# The CPU environment that `make` installs into .venv/. Any conda tool reads it too.
# `make install-cuda` installs the same, with CUDA builds of torch and torchvision from pip.
channels: [conda-forge]
dependencies:
  - python 3.12.*
  - detectron2 ==0.6 cpu*
  - py-opencv * headless*
  - pycocotools >=2.0.11,<3
  - pytorch >=2.10,<3
  - torchvision >=0.25,<1
  - timm >=1.0,<2
  - transformers >=5,<6
  - sentencepiece >=0.2,<1
  - safetensors >=0.4,<1
  - setuptools <82  # detectron2 imports pkg_resources
  - h5py >=3.8,<4
  - msgspec >=0.18,<1
  - scikit-image >=0.24,<1
  - font-ttf-noto  # labels in any script
  - font-ttf-noto-cjk
  - font-ttf-noto-emoji
  - graphviz
  - python-graphviz >=0.20,<1
  - onnx >=1.17,<2
  - onnxruntime >=1.20,<2
  - onnxscript >=0.5.6,<1
  - pytest >=8,<10
  - hypothesis >=6,<7
  - ruff 0.16.*  # another version may format differently
  - mypy 1.20.*
  - biome 2.4.*  # lints and formats the viewer's scripts and style
  - geckodriver  # for the viewer's tests in Firefox
  - pip
  - psutil >=6,<8

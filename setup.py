import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithConfigs(build_py):
    """Puts a copy of configs/ in the package, for `sgg_plugin.model_zoo`."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            copy = Path(self.build_lib, "sgg_plugin", "configs")
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(ROOT / "configs", copy, ignore=shutil.ignore_patterns("__pycache__"))


setup(
    name="sgg_plugin",
    version="0.1.0",
    description="Scene graph generation as a detectron2 plugin",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    package_dir={"": "projects"},
    packages=find_packages("projects"),
    package_data={
        "sgg_plugin": [
            "py.typed",
            "default_model/*",
            "finetuning/*.safetensors",
            "visualization/viewer/*",
        ]
    },
    install_requires=[
        "av>=16,<20",
        "beautifulsoup4>=4.12,<5",  # for the encoding of tables
        "filelock>=3.12,<5",
        "graphviz>=0.20,<1",
        "h5py>=3.8,<4",
        "matplotlib>=3.11,<4",  # the first to shape Arabic and Indic text
        "msgspec>=0.18,<1",
        "networkx>=3,<4",
        "numpy>=1.26,<3",
        "pi-heif>=1,<2",
        "pillow>=10,<14",
        "python-calamine>=0.12,<1",
        "pyyaml>=6,<7",
        "tabulate>=0.9,<1",
        "tqdm>=4.60,<5",
    ],
    extras_require={
        # For models, beside detectron2, which has no wheel and must be built for this torch.
        "models": [
            "opencv-python-headless>=4.8,<6",
            "pycocotools>=2.0.11,<3",
            "safetensors>=0.4,<1",
            "sentencepiece>=0.2,<1",
            "timm>=1,<2",
            "torch>=2.7,<3",
            "torchvision>=0.22,<1",
            "transformers>=5,<6",
        ],
        # Not in "models": it needs opencv-python, which pip puts over the headless one.
        "video": ["trackers>=2.6.1,<2.7"],  # prediction/tracking.py overrides a private method
        "export": [
            "onnx>=1.17,<2",
            "onnxruntime>=1.20,<2",
            "onnxscript>=0.5.6,<1",
            "onnx-ir>=0.1.12,<1",
        ],
        "pandas": ["pandas>=2,<4"],
        "dev": [
            "flask>=3,<4",
            "import-linter>=2,<3",
            "markdown-it-py>=3,<5",
            "openpyxl>=3.1,<4",
            "pandas>=2,<4",
            "selenium>=4.35,<5",
            "types-PyYAML>=6,<7",
            "types-tabulate>=0.9,<1",
        ],
    },
    cmdclass={"build_py": BuildWithConfigs},
    entry_points={"console_scripts": ["sgg = sgg_plugin.cli:main"]},
)

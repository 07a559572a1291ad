from setuptools import find_packages, setup

setup(
    name="sgg_plugin",
    version="0.1.0",
    description="Scene graph generation as a detectron2 plugin",
    license="Apache-2.0",
    python_requires=">=3.11",
    package_dir={"": "projects"},
    packages=find_packages("projects"),
    package_data={"sgg_plugin": ["py.typed", "visualization/page.*"]},
    install_requires=[
        "filelock>=3.12,<5",
        "graphviz>=0.20,<1",
        "h5py>=3.8,<4",
        "matplotlib>=3.11,<4",  # the first to shape Arabic and Indic text
        "msgspec>=0.18,<1",
        "networkx>=3,<4",
        "numpy>=1.26,<3",
        "pi-heif>=1,<2",
        "pillow>=10,<14",
        "tabulate>=0.9,<1",
        "tqdm>=4.60,<5",
    ],
    extras_require={
        "dev": ["import-linter>=2,<3", "playwright>=1.40,<2", "types-tabulate>=0.9,<1"]
    },
    entry_points={"console_scripts": ["sgg = sgg_plugin.cli:main"]},
)

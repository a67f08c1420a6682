from glob import glob

from setuptools import find_packages, setup

NAME = "fourd_perception"

setup(
    name=NAME,
    version="0.2.0",
    description="Live point classes, motion and actions from point cloud streams",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["weights/*/*", "model/*.yaml", "io/msg/*.msg", "ros/*.xml", "evaluation/*.html", "evaluation/*.js"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
    ],
    install_requires=[
        "jinja2>=3",
        "lz4",
        "mcap>=1.6",
        "numba>=0.59",
        "numpy>=1.23",
        "onnx>=1.17",
        "onnxruntime>=1.19",  # for NumPy 2
        "packaging>=24.2",  # for setuptools under colcon, which fails with Ubuntu 22.04's
        "pillow>=10.1",
        "pydantic>=2",
        "pyyaml",
        "rosbags>=0.10.11",
        "safetensors>=0.4",
        "scipy>=1.10",
        "torch>=2.3",
        "tqdm",
        "transforms3d>=0.4.2",  # for tf_transformations; the one from apt fails under NumPy 2
        "zstandard",
    ],
    # fourd_perception/system/extras.py names the same packages, to tell a user which extra a command lacks.
    extras_require={
        "train": ["accelerate>=1", "h5py>=3.11", "huggingface_hub", "motmetrics>=1.4", "tensorboard"],
        "simulate": ["anny>=0.6.2", "fast-simplification", "mujoco>=3", "trimesh"],  # 600 MB, so `make` leaves it out
        "label": ["av>=12"],
        "bench": ["kiss-icp", "pyarrow"],
    },
    entry_points={
        "console_scripts": [
            f"fourd = {NAME}.cli:main",
            f"perception_node = {NAME}.ros.process:perception_node",
            f"recorder_node = {NAME}.ros.process:recorder_node",
            f"bag_player = {NAME}.ros.process:bag_player",
        ]
    },
)

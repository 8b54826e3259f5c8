from glob import glob

from setuptools import find_packages, setup

setup(
    name="md2e_ros",
    version="0.1.0",
    description="Metric depth and point clouds from any camera, for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["md2e_core*", "md2e_ros*"]),
    package_data={"md2e_core": ["py.typed", "weights/*/*", "backends/self_check.png"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/md2e_ros"]),
        ("share/md2e_ros", ["package.xml"]),
        ("share/md2e_ros/launch", glob("launch/*.launch.py")),
        ("share/md2e_ros/config", glob("config/*")),
    ],
    install_requires=[
        "av>=14.1",
        "filelock>=3.6",
        "huggingface_hub>=0.24",
        "numpy>=1.24",
        "onnx>=1.16",
        "opencv-python-headless>=4.8",
        "openvino>=2025.4",
        "pillow>=11.3",
        "pillow-heif>=1.0",
        "pydantic>=2.5",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "tqdm>=4.60",
    ],
    extras_require={
        "train": [
            "embreex>=4.4; platform_machine != 'aarch64'",  # It has no wheel there.
            "h5py",
            "onnxscript>=0.7",
            "pycollada",
            "tensorboard",
            "timm>=1.0.20",
            "torch>=2.13",
            "trimesh>=4.6",
        ],
        "tensorrt": ["cuda-bindings>=12.8", "tensorrt>=10.3,<12"],
        "tensorrt-cu12": ["cuda-bindings>=12.8,<13", "tensorrt-cu12>=10.3,<12"],
        "demo": ["scikit-image"],
        "test": [
            "hypothesis",
            "mypy",
            "psutil",
            "pytest",
            "pytest-xdist",
            "ruff",
            "scikit-image",
            "types-PyYAML",
            "types-tqdm",
        ],
    },
    entry_points={
        "console_scripts": ["depth_node = md2e_ros.depth_node:main", "md2e = md2e_core.cli:main"]
    },
    zip_safe=False,
)

"""Our depth in Open3D's RGB-D odometry and TSDF fusion, beside the sensor's own.

Needs `pip install open3d`. Trajectories are aligned by a rigid motion, never by scale.
"""

import argparse
from pathlib import Path

import numpy as np
import open3d as o3d
from clips import Remembering, read_clip, read_poses
from scipy.spatial.transform import Rotation
from simulated_anchors import landmarks

from md2e_core import Camera, DepthStream
from md2e_core.evaluation.tables import table
from md2e_core.picture.resize import resize_map

SHAPE, MAX_DEPTH, VOXEL = (240, 320), 6.0, 0.04
pipelines = o3d.pipelines
TERMS = {
    "photometric": pipelines.odometry.RGBDOdometryJacobianFromColorTerm(),
    "hybrid": pipelines.odometry.RGBDOdometryJacobianFromHybridTerm(),
}


class Mapper:
    def __init__(self, camera: Camera, term: str) -> None:
        small, self.term = camera.resized(*SHAPE[::-1]), TERMS[term]
        self.intrinsic = o3d.camera.PinholeCameraIntrinsic(small.width, small.height, small.matrix)
        self.volume = o3d.t.geometry.VoxelBlockGrid(
            ("tsdf", "weight"), (o3d.core.float32,) * 2, (1, 1), VOXEL, 8, 5000
        )
        self.poses, self.previous = [np.eye(4)], None

    def add(self, rgb: np.ndarray, depth: np.ndarray) -> None:
        depth = np.nan_to_num(resize_map(depth, SHAPE, 0), nan=0, posinf=0)
        images = o3d.geometry.Image(resize_map(rgb, SHAPE)), o3d.geometry.Image(depth)
        rgbd = o3d.geometry.RGBDImage.create_from_color_and_depth(*images, 1.0, MAX_DEPTH)
        if self.previous is not None:
            option = pipelines.odometry.OdometryOption(depth_diff_max=0.07, depth_max=MAX_DEPTH)
            _, motion, _ = pipelines.odometry.compute_rgbd_odometry(
                rgbd, self.previous, self.intrinsic, jacobian=self.term, option=option
            )
            self.poses.append(self.poses[-1] @ motion)
        self.previous = rgbd
        matrices = map(
            o3d.core.Tensor, (self.intrinsic.intrinsic_matrix, np.linalg.inv(self.poses[-1]))
        )
        view = (o3d.t.geometry.Image(o3d.core.Tensor(depth)), *matrices, 1.0, MAX_DEPTH, 3.0)
        self.volume.integrate(self.volume.compute_unique_block_coordinates(*view), *view)

    def trajectory_error(self, truth: np.ndarray) -> float:
        """Root mean square, in metres."""
        ours, truth = (path - path.mean(0) for path in (np.array(self.poses)[:, :3, 3], truth))
        return float(Rotation.align_vectors(truth, ours)[1] / np.sqrt(len(truth)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "clip", type=Path, help="a folder whose index.csv has timestamp, tx, ty and tz"
    )
    parser.add_argument(
        "--term", choices=TERMS, default="photometric", help="what odometry minimises"
    )
    arguments = parser.parse_args()
    path = arguments.clip
    positions = np.array(read_poses(path))[:, :3, 3]
    estimator, rng = Remembering(), np.random.default_rng(0)
    steady, anchored, mappers = DepthStream(estimator), DepthStream(estimator), dict[str, Mapper]()
    for (rgb, truth, camera, _), stamp in read_clip(path):
        assert camera is not None
        depths = {
            "sensor": truth,
            "single frames": estimator(rgb, camera).masked_depth(),
            "steadied": steady.step(rgb, stamp, camera).masked_depth(),
            "60 landmarks": anchored.step(
                rgb, stamp, camera, landmarks(truth, camera, rng)[0]
            ).masked_depth(),
        }
        mappers = mappers or {name: Mapper(camera, arguments.term) for name in depths}
        for name, depth in depths.items():
            mappers[name].add(rgb, depth)
    maps = {
        name: mapper.volume.extract_point_cloud().to_legacy() for name, mapper in mappers.items()
    }
    rows = (
        [
            name,
            100 * mapper.trajectory_error(positions),
            100 * float(np.median(maps[name].compute_point_cloud_distance(maps["sensor"]))),
        ]
        for name, mapper in mappers.items()
    )
    print(f"The camera travels {np.linalg.norm(np.diff(positions, axis=0), axis=1).sum():.2f} m.")
    print(table(["Depth", "Trajectory error, cm", "Median distance to the sensor's map, cm"], rows))


if __name__ == "__main__":
    main()

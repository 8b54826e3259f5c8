"""ROS recordings, with no ROS install."""

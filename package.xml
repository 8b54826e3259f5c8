<?xml version="1.0"?>
<package format="3">
  <name>md2e_ros</name>
  <version>0.1.0</version>
  <description>Metric depth and point clouds from any camera, calibrated or not.</description>
  <maintainer email="maintainers@example.org">The md2e_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python packages come from pip, as setup.py lists them: Ubuntu's are absent or too old. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ros2topic</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_ros</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

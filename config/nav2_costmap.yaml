# Pass this file to depth.launch.py as params_file, and merge its other two sections into your Nav2
# parameters. docs/ground_robot.md explains the choices.
/**/md2e:
  ros__parameters:
    robot_height: 1.0
    cloud:
      clearing: true  # for a voxel layer; it costs nothing while nobody listens
      organised: false
      voxel_size: 0.05  # the costmap's resolution; more points only cost time

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_footprint
      rolling_window: true
      width: 6
      height: 6
      resolution: 0.05
      # A layer of its own, so that estimated depth never clears what a lidar has marked.
      plugins: [md2e_layer, inflation_layer]

      md2e_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -0.5  # the scan lies on the floor itself
        observation_sources: scan obstacles

        # A costmap has a namespace of its own, so for a robot in r1 write /r1/md2e/...
        scan:
          topic: /md2e/scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true  # +Inf is seen to be free
          min_obstacle_height: -0.5
          max_obstacle_height: 0.5
          obstacle_max_range: 2.5
          raytrace_max_range: 3.0  # both under the node's scan_range

        obstacles:
          topic: /md2e/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          expected_update_rate: 0.5  # seconds; a blind camera sends none, and the controller waits
          min_obstacle_height: 0.05
          max_obstacle_height: 1.0  # the robot's height
          obstacle_max_range: 1.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer

collision_monitor:
  ros__parameters:
    base_frame_id: base_footprint
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    source_timeout: 0.5  # from Jazzy on, a silent source stops the robot
    polygons: [ahead]
    ahead:
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
      time_before_collision: 1.2
    observation_sources: [scan, obstacles]
    scan:
      type: scan
      topic: md2e/scan
    obstacles:
      type: pointcloud
      topic: md2e/obstacles
      min_height: 0.05
      max_height: 1.0

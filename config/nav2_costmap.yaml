# Pass this file to depth.launch.py as params_file, and merge its local_costmap section into your
# Nav2 parameters. docs/consumers.md explains the choices.
/**/md2e:
  ros__parameters:
    cloud:
      clearing: true
      organised: false
      voxel_size: 0.05  # the costmap's resolution; more points only cost time

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 6
      height: 6
      resolution: 0.05
      # A layer of its own, so that estimated depth never clears what a lidar has marked.
      plugins: [md2e_layer, inflation_layer]

      md2e_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        origin_z: 0.0
        z_resolution: 0.125
        z_voxels: 16  # the most there can be; the camera must be inside these 2 m
        max_obstacle_height: 2.0
        observation_sources: surfaces free_space

        # A costmap has a namespace of its own, so for a robot in r1 write /r1/md2e/...
        surfaces:
          topic: /md2e/points
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.2  # above the error of the estimated floor
          max_obstacle_height: 2.0  # the default, 0, discards every obstacle
          obstacle_max_range: 2.5

        free_space:
          topic: /md2e/clearing_points
          data_type: PointCloud2
          marking: false
          clearing: true
          # Wide, because a point outside these heights loses its whole ray.
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 3.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer

# The node's parameters at their defaults.
/**:
  ros__parameters:
    # Configure and activate without a lifecycle manager.
    autostart: true
    # small, large or a model folder; empty for small.
    model: ""
    # What runs the network.
    backend: "auto"
    # The first precision to try.
    precision: "auto"
    # CPU threads for the network; 0 for one a core.
    threads: 0
    # The network's input size: default or fast.
    setting: "default"
    # Names of several cameras that share the model. Each gets its own topics.
    # cameras: []
    # With compressed, subscribe to the image topic's /compressed.
    image_transport: "raw"
    # Anchor depth to the LaserScan on scan.
    anchor.scan: false
    # Anchor depth to the Range on range.
    anchor.range: false
    # Anchor depth to the PointCloud2 on anchor_points.
    anchor.points: false
    # Believe CameraInfo when it is plausible.
    use_camera_info: true
    # Whether the image still has its lens distortion. With auto, a topic named like image_rect has none.
    rectification: "auto"
    # The optical frame to publish in; empty copies the image's.
    frame_id: ""
    # A frame on the floor, with z up; empty for none.
    ground_frame: "base_footprint"
    # A fixed frame, which gives the robot's motion; empty for none.
    odom_frame: "odom"
    # In degrees, used without a valid calibration; 0 to estimate it.
    horizontal_fov: 0.0
    # Nearer depth becomes -Inf, in metres.
    min_range: 0.0
    # Farther depth becomes +Inf, in metres; 0 for no limit.
    max_range: 0.0
    # Depth with less confidence becomes NaN.
    min_confidence: 0.5
    # Depth that floats between two surfaces becomes NaN.
    mask_flying_pixels: true
    # Degrees clockwise that turn the picture upright; auto follows TF. Outputs keep the image's own orientation.
    rotation: "auto"
    # Remove the flicker of scale, and hold the estimated field of view.
    steady: true
    # A steady stream runs the network at least so many times a second, and carries depth to the pictures between; 0 runs it on every picture, and blends none.
    network_rate: 10.0
    # Correct scale by a known focal length, where the estimate is off.
    use_focal_length: true
    # The camera's height above the floor in metres, as an anchor; 0 for unknown.
    camera_height: 0.0
    # A measured factor on this camera's depth. It takes the place of the focal length's correction.
    depth_scale: 1.0
    # The scan ignores what is higher, in metres.
    robot_height: 1.0
    # The scan's longest range, in metres.
    scan_range: 4.0
    # Use every nth pixel of every nth row; 0 for about 320 points along the longer side.
    cloud.stride: 0
    # Keep one point in each cube of this many metres; 0 keeps all.
    cloud.voxel_size: 0.0
    # Keep the picture's grid, with NaN where depth is not known. Ignores the voxel size.
    cloud.organised: false
    # Publish rays for clearing a costmap.
    cloud.clearing: false

# What the releases that wrote formats 1 and 2 did where `network` had no key. Stored models rely on it: never edit it.
levelling: none  # Such a model has learnt its sensor's tilt, whatever that was.
sampling: shape
kept_frames: 32
input:
  camera_tilt_deg: [8, 20]
  lidar_tilt_deg: [5, 5]
  surface:
    plane_weight: 0.02
    min_plane_area: 0.004
    plane_tolerance_m: [0.004, 0.006, 0.12]
    ransac_points: 256
    ransac_planes: 64
    normal_neighbours: 12
  saliency:
    points: 2048
    pool: 24576
    snapshot_every_s: 0.25
    decay_s: 6.0
    still_person: 0.15
    body_reach_m: [0.8, 1.7, 0.8]
    dilation_m: 0.14
    odds: 4.0
  voxels:
    max_points: 300000
    finest_m: 0.1
    levels: 8
    ground_levels: 2
    ground_cell_m: 1.0
    ground_slope: 0.2
    ground_band_m: 0.18
    small_object: 48
  neighbours:
    tube: 12
    point: 8
    anchors: 3
    flow: 6
    flow_rounds: 2
    token_flow: 4
    scan: 10
    spacings_m: [0.3, 0.8, 2.0]
    column_m: 0.5
  association:
    max_age_s: 3.0
    fade_s: 3.0
    newcomer_weight: 0.4

format_version: 3
name: msr24
point_classes:
  unlabelled: '#808080'
action_classes:
- high_arm_wave
- horizontal_arm_wave
- hammer
- hand_catch
- forward_punch
- high_throw
- draw_x
- draw_tick
- draw_circle
- hand_clap
- two_hand_wave
- side_boxing
- bend
- forward_kick
- side_kick
- jogging
- tennis_swing
- tennis_serve
- golf_swing
- pick_up_and_throw
axes: optical
range_m:
- 0.2
- 8.0
forward_view: true
rate_hz: 15.0
moving_speed: 0.3
clip_frames: 24
training_data: MSR-Action3D (Li, Zhang and Liu, 2010), subjects 1, 2, 3, 4, 5; research
  use only
network:
  backbone: p4transformer
  sampling: shape
  levelling: full
  candidates: 2048
  samples: 512
  anchors: 48
  tokens: 64
  radius: 0.15
  lags:
  - 0.07
  - 0.2
  - 0.4
  kept_frames: 32
  width: 96
  layers: 1
  memory:
  - geometry
  - motion
  window: 0
  traces: 2
  input:
    camera_tilt_deg:
    - 8.0
    - 20.0
    lidar_tilt_deg:
    - 5.0
    - 5.0
    surface:
      plane_weight: 0.02
      min_plane_area: 0.004
      plane_tolerance_m:
      - 0.004
      - 0.006
      - 0.12
      ransac_points: 256
      ransac_planes: 64
      normal_neighbours: 12
    saliency:
      points: 2048
      pool: 24576
      snapshot_every_s: 0.25
      decay_s: 6.0
      still_person: 0.15
      body_reach_m:
      - 0.8
      - 1.7
      - 0.8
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
      small_object: 48.0
    neighbours:
      tube: 12
      point: 8
      anchors: 3
      flow: 6
      flow_rounds: 2
      token_flow: 4
      scan: 10
      spacings_m:
      - 0.3
      - 0.8
      - 2.0
      column_m: 0.5
    association:
      max_age_s: 3.0
      fade_s: 3.0
      newcomer_weight: 0.4
decoder:
  min_switch_cost: 0.05
  max_switch_cost: 0.8
  min_duration: 0.3
  idle_after: null
tracks: null
track_network: null

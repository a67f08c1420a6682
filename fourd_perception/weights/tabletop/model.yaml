format_version: 3
name: tabletop
point_classes:
  unlabelled: '#000000'
  background: '#9aa0a6'
  table: '#c9a66b'
  hand: '#e8384f'
  box: '#3b7dd8'
  bottle: '#35b779'
  ball: '#f2b134'
  bowl: '#22c1d6'
  laptop: '#8e6bd1'
action_classes:
- reach
- grasp
- pick_up
- carry
- put_down
- push
- open
- close
- retract
- idle
axes: optical
range_m:
- 0.1
- 4.0
forward_view: true
rate_hz: 15.0
moving_speed: 0.05
clip_frames: null
training_data: 'Simulated: 450 tabletop episodes, from seed 1000000'
network:
  backbone: p4transformer
  sampling: shape
  levelling: roll
  candidates: 4096
  samples: 512
  anchors: 64
  tokens: 80
  radius: 0.07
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
  min_switch_cost: 0.02
  max_switch_cost: 0.3
  min_duration: 0.3
  idle_after: null
tracks: null
track_network: null

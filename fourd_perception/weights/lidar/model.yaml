format_version: 3
name: lidar
point_classes:
  unlabelled: '#000000'
  ground: '#a58fb8'
  vehicle: '#3b7dd8'
  person: '#e8384f'
  vegetation: '#35b779'
  structure: '#f2b134'
  pole: '#22e0e0'
action_classes: []
axes: body
range_m:
- 0.5
- 100.0
forward_view: false
rate_hz: 10.0
moving_speed: 0.5
clip_frames: null
training_data: SemanticKITTI (Behley et al., 2019; Geiger et al., 2012), sequences
  [0, 1, 2, 3, 4, 6, 7, 9, 10]; CC BY-NC-SA. Also simulated streets, from seed
  1000000
network:
  backbone: scan
  sampling: voxels
  levelling: full
  candidates: 12288
  samples: 12288
  anchors: 192
  tokens: 256
  radius: 4.0
  lags:
  - 0.1
  - 0.3
  kept_frames: 6
  width: 96
  layers: 1
  memory:
  - geometry
  - motion
  window: 0
  traces: 0
decoder:
  min_switch_cost: 0.05
  max_switch_cost: 0.8
  min_duration: 0.3

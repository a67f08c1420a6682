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
  width: 96
  layers: 1
  memory:
  - geometry
  - motion
  window: 0
  traces: 2
decoder:
  min_switch_cost: 0.02
  max_switch_cost: 0.3
  min_duration: 0.3

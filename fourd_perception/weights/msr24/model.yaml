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
  width: 96
  layers: 1
  memory:
  - geometry
  - motion
  window: 0
  traces: 2
decoder:
  min_switch_cost: 0.05
  max_switch_cost: 0.8
  min_duration: 0.3

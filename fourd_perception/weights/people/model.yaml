format_version: 3
name: people
point_classes:
  unlabelled: '#000000'
  background: '#9aa0a6'
  head: '#f2b134'
  torso: '#3b7dd8'
  arm: '#35b779'
  hand: '#e8384f'
  leg: '#8e6bd1'
  foot: '#22c1d6'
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
- idle
axes: optical
range_m:
- 0.2
- 8.0
forward_view: true
rate_hz: 15.0
moving_speed: 0.3
clip_frames: null
training_data: MSR-Action3D (Li, Zhang and Liu, 2010), subjects 1, 2, 3, 4, 5; research
  use only. In simulated rooms, and frames 0-49 of 7-Scenes (Shotton et al., 2013)
network:
  backbone: p4transformer
  sampling: change
  levelling: full
  candidates: 2048
  samples: 640
  anchors: 56
  tokens: 72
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
decoder:
  min_switch_cost: 0.01
  max_switch_cost: 2.0
  min_duration: 0.3
  idle_after: 1.5

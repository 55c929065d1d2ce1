# The model for the weakest boards. docs/training.md explains each key; models/README.md has the commands that rebuild it.
features:
  window_ms: 32
  filters: 64
  cepstra: 19
  double_deltas: 8
  keep_db: 25
background:
  components: 16
enrollment:
  states: 31
  state_relevance: 4
  speaker_relevance: 16
  least_state_ms: 50
  least_agreement: 0.45
  least_voice: 0.24
  least_clarity: 0.18
  most_narrowness: 0.35
  copies:
    - {snr_db: 10, noise_pole: 0.7}
    - {reverberation_s: 0.5, direct_db: -8, snr_db: 25, noise_pole: 0.9}
    - {reverberation_s: 0.35, direct_db: 0, snr_db: 22, noise_pole: 0.8}
    - {reverberation_s: 0.7, direct_db: -4, snr_db: 20, noise_pole: 0.8}
    - {low_hz: 200, high_hz: 3800, snr_db: 35, noise_pole: 0.8}
scoring:
  selected: 2
decision:
  score: checks
  eta: 0.1
networks: small

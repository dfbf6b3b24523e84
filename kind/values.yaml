image:
  repository: localhost/coldaisle
  tag: kind
  pullPolicy: Never

prometheus:
  url: http://prometheus.simulated-hall:9090
  queries:
    supply_celsius: cooling_supply_celsius

zones:
  hall: {}

operator:
  # Quicker than a real hall needs, since somebody is watching.
  extraArgs: [--collect-interval-seconds=5, --train-retry-seconds=5]

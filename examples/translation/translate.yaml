# redraft batch examples/translation/strings.csv --recipe examples/translation/translate.yaml \
#   --raw-cells --out de.csv
name: translate
description: One string of a user interface, in German.
writer:
  instructions: >-
    You translate the strings of an app from English into German. Reply with the German string
    alone.
  prompt: "Translate into German: {{ English (US) }}"
  params: {temperature: 0.3}
checks:
  - {type: preserves, source: "{{ English (US) }}"}
  - {type: length, unit: characters, max: "{{ max_len }}"}
  - {type: language, value: de}
  # None of those judges meaning. With a capable model, add:
  # - {type: grounded, source: "{{ English (US) }}", complete: true}
limits:
  max_iterations: 3

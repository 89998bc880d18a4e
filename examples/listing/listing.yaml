# redraft batch examples/products.csv --recipe examples/listing/listing.yaml --out listings.csv
name: listing
description: A shop listing in English and German, as JSON.
writer:
  instructions: >-
    You write plain shop listings from the facts you are given, and add none of your own.
    The part under "en" is in English. The part under "de" says the same in German.
  prompt: |
    Name: {{ name }}
    Price: {{ price }}
    Notes: {{ notes? }}
  params: {temperature: 0.3}
checks:
  - type: json
    schema:
      type: object
      required: [en, de]
      properties:
        en: {$ref: "#/$defs/part"}
        de: {$ref: "#/$defs/part"}
      $defs:
        part:
          type: object
          required: [title, bullets, description]
          properties:
            title: {type: string, maxLength: 70}
            bullets: {type: array, items: {type: string}, minItems: 3, maxItems: 5}
            description: {type: string}
  - {type: length, field: en.description, unit: words, max: 60}
  - {type: length, field: de.description, unit: words, max: 60}
  - {type: language, field: en, value: en}
  - {type: language, field: de, value: de}
  - {type: excludes, terms_file: banned-terms.txt}
  - {type: regex, pattern: "!", max: 0, message: Use no exclamation marks.}
  - {type: from_source}
limits:
  max_iterations: 3

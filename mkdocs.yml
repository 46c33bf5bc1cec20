site_name: closure
site_description: Neural closure models in PyTorch
use_directory_urls: false  # so that site/index.html also works without a server

theme:
  name: mkdocs
  highlightjs: false  # it would be fetched over the network; Pygments colours the code when the site is built
  navigation_depth: 3

nav:
  - Start here: index.md
  - Your problem:
      - own-equation.md
      - own-data.md
      - conditions.md
      - walls.md
      - flow.md
      - ocean.md
      - systems.md
  - Workflow:
      - configuration.md
      - research.md
      - sweeps.md
      - outputs.md
      - export.md
  - Results:
      - thesis.md
      - The thesis's tables, trained here: results/fast/README.md
      - The thesis's tables, with its weights: results/weights/README.md
      - energy.md
      - records.md
      - performance.md
  - Reference:
      - glossary.md
      - methods.md
      - keys.md
      - api.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - l2m4m:LaTeX2MathMLExtension  # turns formulas into MathML, which browsers draw without a script
  - pymdownx.betterem  # leaves the stars of two "*space" in one sentence alone
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            line_length: 90
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

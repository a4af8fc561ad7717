site_name: starmass
use_directory_urls: false
theme:
  font: false
validation:
  links:
    anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            show_root_heading: true
            show_source: false
            inherited_members: true
            filters: ["!^_"]
markdown_extensions:
  - pymdownx.superfences

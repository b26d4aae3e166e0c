site_name: Clubhaul
site_dir: dist/site
theme:
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.superfences:
      custom_fences:
        - {name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format ""}
nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/installing.md
      - guides/from-olm.md
      - guides/olm-v1.md
      - guides/from-helm.md
      - guides/maintenance.md
      - guides/fleet.md
      - guides/review.md
      - guides/ui.md
      - guides/catalogs.md
      - guides/curation.md
      - guides/source-policies.md
      - guides/service-accounts.md
      - guides/scopes.md
      - guides/operating.md
      - guides/publishing.md
      - guides/local-stack.md
      - guides/audit.md
      - guides/events.md
  - Concepts:
      - concepts/glossary.md
      - concepts/resolution.md
      - concepts/pivots.md
      - concepts/crd-safety.md
      - concepts/operators.md
      - concepts/trust.md
      - concepts/architecture.md
  - Reference:
      - reference/commands.md
      - reference/fields.md
      - reference/events.md
      - reference/values.md
      - reference/settings.md
      - reference/bundles.md
      - reference/sources.md
      - reference/limits.md
      - reference/library.md
      - reference/resilience.md
      - reference/measurements.md

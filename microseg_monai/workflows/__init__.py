"""The jobs that users run, each built from a bundle's config."""

# yaml-language-server: $schema=thalweg.schema.json
project: project

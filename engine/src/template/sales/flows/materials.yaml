# yaml-language-server: $schema=../thalweg.schema.json
# One row for each material.
flow: materials

variables:
  G_CLIENT: {type: text, default: "100"}
  G_FOLDER: {type: text, default: sap}

sources:
  MARA:
    file: ${G_FOLDER}/MARA.csv
    schema:
      MATNR: char(40)
      MTART: char(4)
      MATKL: char(9)
      MEINS: char(3)
      LVORM: char(1)

transforms:
  - abap: of_client
    client: $G_CLIENT

  - query: named
    select:
      - material: alpha_out(MATNR)
      - material_type: MTART
      - material_group: MATKL
      - base_unit: MEINS
      - marked_for_deletion: LVORM = 'X'

  - target: model
    file: out/materials.csv

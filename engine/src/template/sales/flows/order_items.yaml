# yaml-language-server: $schema=../thalweg.schema.json
# One row for each item of a sales order or a return, in the currency of its document.
flow: order_items

variables:
  G_CLIENT: {type: text, default: "100"}
  G_FOLDER: {type: text, default: sap}

sources:
  VBAK:
    file: ${G_FOLDER}/VBAK.csv
    schema:
      VBELN: char(10)
      AUDAT: dats
      VBTYP: char(4)
      AUART: char(4)
      VKORG: char(4)
      KUNNR: char(10)
      WAERK: char(5)
  VBAP:
    file: ${G_FOLDER}/VBAP.csv
    schema:
      VBELN: char(10)
      POSNR: numc(6)
      MATNR: char(40)
      WERKS: char(4)
      KWMENG: decimal(15,3)
      VRKME: char(3)
      NETWR: decimal(15,2)
      SHKZG: char(1)
      ABGRU: char(2)
      KOWRR: char(1)
  # SAP stores every amount with two places. TCURX lists the currencies that have another number of them.
  TCURX:
    file: ${G_FOLDER}/TCURX.csv
    schema:
      CURRKEY: char(5)
      CURRDEC: int

transforms:
  # C is an order and H a return. Inquiries, quotations and contracts are no sales.
  - abap: headers
    from: VBAK
    client: $G_CLIENT
    ranges:
      VBTYP: [{low: C}, {low: H}]

  # Neither rejected, nor only statistical.
  - abap: items
    from: VBAP
    client: $G_CLIENT
    where: ABGRU = '' and KOWRR = ''

  # SHKZG marks an item that comes back. SAP stores its quantity and its value without a sign.
  - query: named
    from: items
    join:
      - inner: headers
        on: items.VBELN = headers.VBELN
        expect: one
      - left: TCURX
        on: WAERK = CURRKEY
        expect: one
    select:
      - document: alpha_out(items.VBELN)
      - item: cast(POSNR as int)
      - document_date: AUDAT
      - document_type: AUART
      - sales_organization: VKORG
      - plant: WERKS
      - customer: alpha_out(KUNNR)
      - material: alpha_out(MATNR)
      - is_return: SHKZG = 'X'
      - quantity: ifthenelse(SHKZG = 'X', -KWMENG, KWMENG)
      - unit: VRKME
      - net_value: currency_shift(ifthenelse(SHKZG = 'X', -NETWR, NETWR), CURRDEC)
      - currency: WAERK

  - target: model
    file: out/order_items.csv

# yaml-language-server: $schema=../thalweg.schema.json
test: order_items
flow: flows/order_items.yaml
cases:
  - case: returns count against orders, and quotations and rejected items not at all
    sources:
      VBAK: |
        MANDT,VBELN,AUDAT,VBTYP,AUART,VKORG,KUNNR,WAERK
        100,0000000001,20260105,C,TA,1000,0000000007,JPY
        100,0060000001,20260106,H,RE,1000,0000000007,EUR
        100,0020000001,20260107,B,AG,1000,0000000007,EUR
      VBAP: |
        MANDT,VBELN,POSNR,MATNR,WERKS,KWMENG,VRKME,NETWR,SHKZG,ABGRU,KOWRR
        100,0000000001,000010,A,1000,2,ST,12.50,,,
        100,0000000001,000020,A,1000,2,ST,99.00,,01,
        100,0060000001,000010,A,1000,1,ST,5.00,X,,
        100,0020000001,000010,A,1000,9,ST,99.00,,,
      TCURX: |
        CURRKEY,CURRDEC
        JPY,0
    expect:
      named: |
        document,item,quantity,net_value,currency
        1,10,2,1250,JPY
        60000001,10,-1,-5,EUR

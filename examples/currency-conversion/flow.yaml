# Converts each document at the rate valid on its posting date, from SAP's three currency tables. The data is made up.
flow: currency_conversion

variables:
  G_CURRENCY: {type: text, default: EUR}
  G_RATE_TYPE: {type: text, default: M}

sources:
  documents:
    file: documents.csv
    schema: {BELNR: numc(10), BUDAT: dats, WAERS: char(5), WRBTR: "decimal(15,2)"}
  exchange_rates:
    file: TCURR.csv
    schema: {KURST: char(4), FCURR: char(5), TCURR: char(5), GDATU: int, UKURS: "decimal(9,5)"}
  conversion_factors:
    file: TCURF.csv
    schema: {KURST: char(4), FCURR: char(5), TCURR: char(5), GDATU: int, FFACT: int, TFACT: int}
  decimal_places:
    file: TCURX.csv
    schema: {CURRKEY: char(5), CURRDEC: int}

transforms:
  # GDATU, the first day of a row's validity, is stored as 99999999 minus the date.
  - abap: rates
    from: exchange_rates
    client: "100"
    where: KURST = $G_RATE_TYPE and TCURR = $G_CURRENCY
    select:
      - FCURR
      - since: to_date(cast(99999999 - GDATU as text), 'YYYYMMDD')
      - UKURS

  - abap: factors
    from: conversion_factors
    client: "100"
    where: KURST = $G_RATE_TYPE and TCURR = $G_CURRENCY
    select:
      - FCURR
      - since: to_date(cast(99999999 - GDATU as text), 'YYYYMMDD')
      - FFACT
      - TFACT

  # SAP stores every amount with two places. TCURX lists the currencies that have another number of them.
  - query: with_rates
    from: documents
    join:
      - asof: rates
        on: WAERS = rates.FCURR and BUDAT >= rates.since
        expect: one
      - asof: factors
        on: WAERS = factors.FCURR and BUDAT >= factors.since
        expect: one
      - left: decimal_places
        on: WAERS = CURRKEY
        expect: one
    select:
      - BELNR
      - WAERS
      - amount: currency_shift(WRBTR, CURRDEC)
      - UKURS
      - FFACT
      - TFACT

  - validate: convertible
    rules:
      has_a_rate: WAERS = $G_CURRENCY or UKURS <> 0
      has_factors: WAERS = $G_CURRENCY or (FFACT > 0 and TFACT > 0)

  # A negative rate is quoted indirectly, so it divides. The 2 is the number of places that G_CURRENCY has.
  - query: converted
    select:
      - document: BELNR
      - amount
      - currency: WAERS
      - converted: >
          decode(WAERS = $G_CURRENCY, round(amount, 2),
                 UKURS > 0, round(amount * UKURS * TFACT / FFACT, 2),
                 round(amount * TFACT / (-UKURS * FFACT), 2))

  - target: report
    file: out/result.csv
    schema:
      document: text
      amount: decimal(18,3)
      currency: text
      converted: decimal(18,2) not null

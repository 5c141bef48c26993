template: sales
version: 1.0.0
description: A sales model from SAP's tables VBAK, VBAP, KNA1 and MARA.

<?xml version="1.0" encoding="utf-8"?>
<!-- The sales of odp.xml, as a V4 service with delta links has them. -->
<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" xmlns="http://docs.oasis-open.org/odata/ns/edm">
  <edmx:DataServices>
    <Schema Namespace="example.sales">
      <EntityType Name="Sale">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" MaxLength="10"/>
        <Property Name="Customer" Type="Edm.String" MaxLength="20"/>
        <Property Name="Amount" Type="Edm.Decimal" Precision="15" Scale="2"/>
      </EntityType>
      <EntityContainer Name="Sales"><EntitySet Name="EntityOfSales" EntityType="example.sales.Sale"/></EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>

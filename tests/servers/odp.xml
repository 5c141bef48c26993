<?xml version="1.0" encoding="utf-8"?>
<!-- A made-up ODP service with two data sets. The cube's key is useless, and some names are cut short. -->
<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx"
           xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata"
           xmlns:sap="http://www.sap.com/Protocols/SAPData">
  <edmx:DataServices m:DataServiceVersion="2.0">
    <Schema Namespace="Z_ODP" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">
      <EntityType Name="Sale">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" MaxLength="10"/>
        <Property Name="Customer" Type="Edm.String" MaxLength="20"/>
        <Property Name="Amount" Type="Edm.Decimal" Precision="15" Scale="2" sap:aggregation-role="measure"/>
        <Property Name="ROCANCEL" Type="Edm.String" MaxLength="1"/>
        <Property Name="ODQ_CHANGEMODE" Type="Edm.String" MaxLength="1" sap:semantics="change-mode"/>
        <Property Name="ODQ_ENTITYCNTR" Type="Edm.Decimal" Precision="19" Scale="0" sap:semantics="entity-counter"/>
      </EntityType>
      <EntityType Name="Cell">
        <Key><PropertyRef Name="Id"/><PropertyRef Name="Amount"/><PropertyRef Name="ODQ_CHANGEMODE"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" MaxLength="10"/>
        <Property Name="Amount" Type="Edm.Decimal" Nullable="false" Precision="15" Scale="2" sap:aggregation-role="measure"/>
        <Property Name="ODQ_CHANGEMODE" Type="Edm.String" Nullable="false" MaxLength="1" sap:semantics="change-mode"/>
      </EntityType>
      <EntityType Name="Token">
        <Key><PropertyRef Name="DeltaToken"/></Key>
        <Property Name="DeltaToken" Type="Edm.String" Nullable="false"/>
        <Property Name="CreatedAt" Type="Edm.DateTime"/>
        <Property Name="IsInitialLoad" Type="Edm.Boolean"/>
      </EntityType>
      <EntityType Name="SaleToken" BaseType="Z_ODP.Token">
        <NavigationProperty Name="ChangesAfter" Relationship="Z_ODP.SalesAfter" FromRole="Token" ToRole="Changes"/>
      </EntityType>
      <EntityType Name="CellToken" BaseType="Z_ODP.Token">
        <NavigationProperty Name="ChangesAfter" Relationship="Z_ODP.CellsAfter" FromRole="Token" ToRole="Changes"/>
      </EntityType>
      <ComplexType Name="Subscribed"><Property Name="SubscribedFlag" Type="Edm.Boolean"/></ComplexType>
      <ComplexType Name="Result"><Property Name="ResultFlag" Type="Edm.Boolean"/></ComplexType>
      <Association Name="SalesAfter">
        <End Type="Z_ODP.SaleToken" Multiplicity="1" Role="Token"/>
        <End Type="Z_ODP.Sale" Multiplicity="*" Role="Changes"/>
      </Association>
      <Association Name="CellsAfter">
        <End Type="Z_ODP.CellToken" Multiplicity="1" Role="Token"/>
        <End Type="Z_ODP.Cell" Multiplicity="*" Role="Changes"/>
      </Association>
      <EntityContainer Name="Odp" m:IsDefaultEntityContainer="true">
        <EntitySet Name="DeltaLinksOfFactsOfCube" EntityType="Z_ODP.CellToken" sap:creatable="false"/>
        <EntitySet Name="FactsOfCube" EntityType="Z_ODP.Cell" sap:change-tracking="true" sap:creatable="false"/>
        <EntitySet Name="DLinksOfSales" EntityType="Z_ODP.SaleToken" sap:creatable="false"/>
        <EntitySet Name="EntityOfSales" EntityType="Z_ODP.Sale" sap:change-tracking="true" sap:creatable="false"/>
        <FunctionImport Name="SubscribedToFactsOfCube" ReturnType="Z_ODP.Subscribed" m:HttpMethod="GET"/>
        <FunctionImport Name="TerminateDeltasForFactsOfCube" ReturnType="Z_ODP.Result" m:HttpMethod="GET"/>
        <FunctionImport Name="SubscribedToEntityOfSales" ReturnType="Z_ODP.Subscribed" m:HttpMethod="GET"/>
        <FunctionImport Name="TDeltForSales" ReturnType="Z_ODP.Result" m:HttpMethod="GET"/>
      </EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>

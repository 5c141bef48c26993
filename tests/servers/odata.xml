<?xml version="1.0" encoding="utf-8"?>
<!-- A made-up service in the manner of SAP Gateway. -->
<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx"
           xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata"
           xmlns:sap="http://www.sap.com/Protocols/SAPData">
  <edmx:DataServices m:DataServiceVersion="2.0">
    <Schema Namespace="Z_SALES" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">
      <EntityType Name="Order" sap:label="Sales order">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" MaxLength="10" sap:label="Order number"/>
        <Property Name="Customer" Type="Edm.String" Nullable="false" MaxLength="20"/>
        <Property Name="Amount" Type="Edm.Decimal" Precision="15" Scale="2" sap:unit="Currency"/>
        <Property Name="Currency" Type="Edm.String" Nullable="false" MaxLength="3" sap:display-format="UpperCase"
                  sap:semantics="currency-code" sap:filter-restriction="multi-value"/>
        <Property Name="Day" Type="Edm.DateTime" Precision="0" sap:display-format="Date"/>
        <Property Name="Quantity" Type="Edm.Int32" sap:filter-restriction="interval"/>
        <Property Name="Note" Type="Edm.String" sap:filterable="false"/>
        <NavigationProperty Name="Items" Relationship="Z_SALES.OrderItems" FromRole="Order" ToRole="Items"/>
      </EntityType>
      <EntityType Name="Item">
        <Key><PropertyRef Name="Id"/><PropertyRef Name="Position"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" MaxLength="10"/>
        <Property Name="Position" Type="Edm.String" Nullable="false" MaxLength="6" sap:display-format="NonNegative"/>
        <Property Name="Price" Type="Edm.Decimal" Precision="15" Scale="2"/>
      </EntityType>
      <EntityType Name="Value">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.Int64" Nullable="false"/>
        <Property Name="Wide" Type="Edm.Decimal" Precision="42" Scale="3"/>
        <Property Name="Ratio" Type="Edm.Double"/>
        <Property Name="Flag" Type="Edm.Boolean"/>
        <Property Name="Guid" Type="Edm.Guid"/>
        <Property Name="Bytes" Type="Edm.Binary"/>
        <Property Name="Time" Type="Edm.Time"/>
        <Property Name="Local" Type="Edm.DateTime"/>
        <Property Name="Moment" Type="Edm.DateTimeOffset"/>
        <Property Name="Period" Type="Z_SALES.Period"/>
      </EntityType>
      <ComplexType Name="Period">
        <Property Name="Start" Type="Edm.DateTime" sap:display-format="Date"/>
      </ComplexType>
      <EntityType Name="RateParameters" sap:semantics="parameters">
        <Key><PropertyRef Name="P_Day"/><PropertyRef Name="P_Kind"/></Key>
        <Property Name="P_Day" Type="Edm.DateTime" Nullable="false" sap:display-format="Date" sap:parameter="mandatory"/>
        <Property Name="P_Kind" Type="Edm.String" Nullable="false" MaxLength="10" sap:parameter="mandatory"/>
        <NavigationProperty Name="Results" Relationship="Z_SALES.RateResults" FromRole="Parameters" ToRole="Results"/>
      </EntityType>
      <EntityType Name="Rate" sap:semantics="aggregate">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" sap:sortable="false"/>
        <Property Name="Currency" Type="Edm.String" MaxLength="3" sap:aggregation-role="dimension"/>
        <Property Name="Rate" Type="Edm.Decimal" Precision="9" Scale="5" sap:aggregation-role="measure"/>
      </EntityType>
      <Association Name="OrderItems">
        <End Type="Z_SALES.Order" Multiplicity="1" Role="Order"/>
        <End Type="Z_SALES.Item" Multiplicity="*" Role="Items"/>
      </Association>
      <Association Name="RateResults">
        <End Type="Z_SALES.RateParameters" Multiplicity="1" Role="Parameters"/>
        <End Type="Z_SALES.Rate" Multiplicity="*" Role="Results"/>
      </Association>
      <EntityContainer Name="Sales" m:IsDefaultEntityContainer="true">
        <EntitySet Name="Orders" EntityType="Z_SALES.Order"/>
        <EntitySet Name="Items" EntityType="Z_SALES.Item"/>
        <EntitySet Name="Values" EntityType="Z_SALES.Value"/>
        <EntitySet Name="Archive" EntityType="Z_SALES.Order" sap:requires-filter="true" sap:creatable="false"/>
        <EntitySet Name="Facts" EntityType="Z_SALES.Order" sap:change-tracking="true" sap:creatable="false"/>
        <EntitySet Name="Rates" EntityType="Z_SALES.RateParameters" sap:creatable="false"/>
        <EntitySet Name="RateResults" EntityType="Z_SALES.Rate" sap:addressable="false" sap:creatable="false"/>
        <AssociationSet Name="OrderItems" Association="Z_SALES.OrderItems">
          <End EntitySet="Orders" Role="Order"/>
          <End EntitySet="Items" Role="Items"/>
        </AssociationSet>
      </EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>

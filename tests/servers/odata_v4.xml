<?xml version="1.0" encoding="utf-8"?>
<!-- The orders of odata.xml in V4, and what only V4 has. -->
<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" xmlns="http://docs.oasis-open.org/odata/ns/edm">
  <edmx:Reference Uri="Capabilities.xml"><edmx:Include Namespace="Org.OData.Capabilities.V1" Alias="Capabilities"/></edmx:Reference>
  <edmx:Reference Uri="Common.xml"><edmx:Include Namespace="com.sap.vocabularies.Common.v1" Alias="Common"/></edmx:Reference>
  <edmx:DataServices>
    <Schema Namespace="example.sales" Alias="self">
      <EntityType Name="Order">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.String" Nullable="false" MaxLength="10"/>
        <Property Name="Customer" Type="Edm.String" Nullable="false" MaxLength="20"/>
        <Property Name="Amount" Type="Edm.Decimal" Precision="15" Scale="2"/>
        <Property Name="Currency" Type="Edm.String" Nullable="false" MaxLength="3"/>
        <Property Name="Day" Type="Edm.Date"/>
        <Property Name="Quantity" Type="Edm.Int32"/>
        <Property Name="Note" Type="Edm.String"/>
      </EntityType>
      <EntityType Name="Numbered" Abstract="true">
        <Key><PropertyRef Name="Id"/></Key>
        <Property Name="Id" Type="Edm.Int64" Nullable="false"/>
      </EntityType>
      <EntityType Name="Value" BaseType="self.Numbered">
        <Property Name="Price" Type="Edm.Decimal" Precision="5" Scale="variable"/>
        <Property Name="Ratio" Type="Edm.Double"/>
        <Property Name="Bytes" Type="Edm.Binary"/>
        <Property Name="Time" Type="Edm.TimeOfDay"/>
        <Property Name="Wait" Type="Edm.Duration"/>
        <Property Name="Moment" Type="Edm.DateTimeOffset"/>
        <Property Name="Days" Type="Collection(Edm.Date)"/>
        <Property Name="Picture" Type="Edm.Stream"/>
      </EntityType>
      <EntityContainer Name="Container">
        <EntitySet Name="Orders" EntityType="example.sales.Order"/>
        <EntitySet Name="Values" EntityType="example.sales.Value"/>
      </EntityContainer>
      <Annotations Target="self.Order/Id"><Annotation Term="Common.Label" String="Order number"/></Annotations>
      <Annotations Target="self.Container/Orders">
        <Annotation Term="Capabilities.FilterRestrictions">
          <Record>
            <PropertyValue Property="NonFilterableProperties"><Collection><PropertyPath>Note</PropertyPath></Collection></PropertyValue>
          </Record>
        </Annotation>
      </Annotations>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>

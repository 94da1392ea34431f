<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>railcheck</short>
  <description>The responder with which compute nodes check each other's InfiniBand or RoCE. Allow it between the compute nodes, on the management network.</description>
  <port protocol="tcp" port="977"/>
</service>

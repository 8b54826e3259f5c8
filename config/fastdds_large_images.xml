<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment (512 KB) is smaller than one VGA colour image, so
     best-effort frames get lost. Set FASTRTPS_DEFAULT_PROFILES_FILE to this file for the camera's
     process and for the depth node. See docs/node.md. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <!-- Discovery and other machines still need UDP. -->
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>

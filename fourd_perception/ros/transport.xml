<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS with room for whole clouds in shared memory. Its usual transports stay, so other hosts are still reached. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>fourd_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>100663296</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="fourd_participant" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>fourd_shared_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>

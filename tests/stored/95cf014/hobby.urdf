<?xml version="1.0"?>
<!-- A desk-top upper body of ten bus servos, 42 cm tall. At zero it faces +x with its arms hanging. -->
<robot name="hobby">
  <material name="servo"><color rgba="0.2 0.22 0.27 1"/></material>
  <material name="shell"><color rgba="0.93 0.91 0.86 1"/></material>
  <material name="accent"><color rgba="0.96 0.55 0.18 1"/></material>

  <link name="torso">
    <inertial><origin xyz="0 0 0.25"/><mass value="1.2"/><inertia ixx="4.0e-03" iyy="3.1e-03" izz="1.9e-03" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.25"/><geometry><box size="0.07 0.12 0.16"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 0.25"/><geometry><box size="0.07 0.12 0.16"/></geometry></collision>
    <visual><origin xyz="0 0 0.09"/><geometry><box size="0.04 0.04 0.16"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 0.09"/><geometry><box size="0.04 0.04 0.16"/></geometry></collision>
    <visual><origin xyz="0 0 0.005"/><geometry><box size="0.16 0.16 0.01"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 0.005"/><geometry><box size="0.16 0.16 0.01"/></geometry></collision>
  </link>

  <link name="neck">
    <inertial><origin xyz="0 0 0.012"/><mass value="0.06"/><inertia ixx="6.8e-06" iyy="6.8e-06" izz="7.8e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.012"/><geometry><box size="0.028 0.028 0.024"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 0.012"/><geometry><box size="0.028 0.028 0.024"/></geometry></collision>
  </link>
  <joint name="neck_yaw" type="revolute">
    <parent link="torso"/><child link="neck"/><origin xyz="0 0 0.332"/><axis xyz="0 0 1"/>
    <limit lower="-1.4" upper="1.4" velocity="4" effort="1.4"/>
  </joint>

  <link name="head">
    <inertial><origin xyz="0.005 0 0.04"/><mass value="0.1"/><inertia ixx="5.6e-05" iyy="5.1e-05" izz="6.5e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.007"/><geometry><box size="0.02 0.034 0.02"/></geometry><material name="servo"/></visual>
    <visual><origin xyz="0.005 0 0.04"/><geometry><box size="0.06 0.065 0.05"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.005 0 0.04"/><geometry><box size="0.06 0.065 0.05"/></geometry></collision>
    <visual><origin xyz="0.038 0 0.045"/><geometry><box size="0.006 0.05 0.014"/></geometry><material name="accent"/></visual>
    <collision><origin xyz="0.038 0 0.045"/><geometry><box size="0.006 0.05 0.014"/></geometry></collision>
  </link>
  <joint name="neck_pitch" type="revolute">
    <parent link="neck"/><child link="head"/><origin xyz="0 0 0.025"/><axis xyz="0 1 0"/>
    <limit lower="-0.6" upper="0.6" velocity="4" effort="1.4"/>
  </joint>

  <link name="left_shoulder">
    <inertial><origin xyz="0 0 0"/><mass value="0.06"/><inertia ixx="9.0e-06" iyy="9.0e-06" izz="9.0e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><box size="0.03 0.03 0.03"/></geometry><material name="accent"/></visual>
    <collision><origin xyz="0 0 0"/><geometry><box size="0.03 0.03 0.03"/></geometry></collision>
  </link>
  <joint name="left_shoulder_pitch" type="revolute">
    <parent link="torso"/><child link="left_shoulder"/><origin xyz="0 0.095 0.31"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="3" velocity="4" effort="1.4"/>
  </joint>

  <link name="left_upper_bracket">
    <inertial><origin xyz="0 0 -0.035"/><mass value="0.06"/><inertia ixx="8.4e-06" iyy="8.4e-06" izz="7.8e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.035"/><geometry><box size="0.028 0.028 0.03"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.035"/><geometry><box size="0.028 0.028 0.03"/></geometry></collision>
  </link>
  <joint name="left_shoulder_roll" type="revolute">
    <parent link="left_shoulder"/><child link="left_upper_bracket"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.2" upper="2.6" velocity="4" effort="1.4"/>
  </joint>

  <link name="left_upper_arm">
    <inertial><origin xyz="0 0 -0.022"/><mass value="0.08"/><inertia ixx="1.5e-05" iyy="1.5e-05" izz="9.0e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.057"/><geometry><box size="0.028 0.028 0.03"/></geometry><material name="servo"/></visual>
    <visual><origin xyz="0 0 -0.022"/><geometry><box size="0.026 0.026 0.04"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 -0.022"/><geometry><box size="0.026 0.026 0.04"/></geometry></collision>
  </link>
  <joint name="left_shoulder_yaw" type="revolute">
    <parent link="left_upper_bracket"/><child link="left_upper_arm"/><origin xyz="0 0 -0.05"/><axis xyz="0 0 1"/>
    <limit lower="-1.6" upper="1.6" velocity="4" effort="1.4"/>
  </joint>

  <link name="left_forearm">
    <inertial><origin xyz="0 0 -0.05"/><mass value="0.06"/><inertia ixx="3.4e-05" iyy="3.4e-05" izz="4.8e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.05"/><geometry><box size="0.022 0.022 0.08"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 -0.05"/><geometry><box size="0.022 0.022 0.08"/></geometry></collision>
    <visual><origin xyz="0 0 -0.108"/><geometry><box size="0.032 0.01 0.036"/></geometry><material name="accent"/></visual>
    <collision><origin xyz="0 0 -0.108"/><geometry><box size="0.032 0.01 0.036"/></geometry></collision>
  </link>
  <joint name="left_elbow" type="revolute">
    <parent link="left_upper_arm"/><child link="left_forearm"/><origin xyz="0 0 -0.06"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.3" velocity="4" effort="1.4"/>
  </joint>

  <link name="right_shoulder">
    <inertial><origin xyz="0 0 0"/><mass value="0.06"/><inertia ixx="9.0e-06" iyy="9.0e-06" izz="9.0e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><box size="0.03 0.03 0.03"/></geometry><material name="accent"/></visual>
    <collision><origin xyz="0 0 0"/><geometry><box size="0.03 0.03 0.03"/></geometry></collision>
  </link>
  <joint name="right_shoulder_pitch" type="revolute">
    <parent link="torso"/><child link="right_shoulder"/><origin xyz="0 -0.095 0.31"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="3" velocity="4" effort="1.4"/>
  </joint>

  <link name="right_upper_bracket">
    <inertial><origin xyz="0 0 -0.035"/><mass value="0.06"/><inertia ixx="8.4e-06" iyy="8.4e-06" izz="7.8e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.035"/><geometry><box size="0.028 0.028 0.03"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.035"/><geometry><box size="0.028 0.028 0.03"/></geometry></collision>
  </link>
  <joint name="right_shoulder_roll" type="revolute">
    <parent link="right_shoulder"/><child link="right_upper_bracket"/><origin xyz="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-0.2" upper="2.6" velocity="4" effort="1.4"/>
  </joint>

  <link name="right_upper_arm">
    <inertial><origin xyz="0 0 -0.022"/><mass value="0.08"/><inertia ixx="1.5e-05" iyy="1.5e-05" izz="9.0e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.057"/><geometry><box size="0.028 0.028 0.03"/></geometry><material name="servo"/></visual>
    <visual><origin xyz="0 0 -0.022"/><geometry><box size="0.026 0.026 0.04"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 -0.022"/><geometry><box size="0.026 0.026 0.04"/></geometry></collision>
  </link>
  <joint name="right_shoulder_yaw" type="revolute">
    <parent link="right_upper_bracket"/><child link="right_upper_arm"/><origin xyz="0 0 -0.05"/><axis xyz="0 0 -1"/>
    <limit lower="-1.6" upper="1.6" velocity="4" effort="1.4"/>
  </joint>

  <link name="right_forearm">
    <inertial><origin xyz="0 0 -0.05"/><mass value="0.06"/><inertia ixx="3.4e-05" iyy="3.4e-05" izz="4.8e-06" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.05"/><geometry><box size="0.022 0.022 0.08"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 -0.05"/><geometry><box size="0.022 0.022 0.08"/></geometry></collision>
    <visual><origin xyz="0 0 -0.108"/><geometry><box size="0.032 0.01 0.036"/></geometry><material name="accent"/></visual>
    <collision><origin xyz="0 0 -0.108"/><geometry><box size="0.032 0.01 0.036"/></geometry></collision>
  </link>
  <joint name="right_elbow" type="revolute">
    <parent link="right_upper_arm"/><child link="right_forearm"/><origin xyz="0 0 -0.06"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.3" velocity="4" effort="1.4"/>
  </joint>
</robot>

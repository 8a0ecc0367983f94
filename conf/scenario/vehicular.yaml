description: Vehicles and people on foot along a ring road with roadside edge nodes; downloads and computing tasks
layout: ring
instant_fetch: false  # true makes every copy usable at once
edges: 8
vehicles: 200
pedestrians: 100
edge_spacing_m: 1000
roadside_m: 10        # from the road to an edge node
speed_kmh: 55
speed_spread: 0.045   # standard deviation over the mean; speeds are cut at two of them
walking_kmh: 5
tick_s: 1             # positions change this often

tracks:  # these apply with --mobility, which replaces the ring road
  columns: {}        # role to column name, as in scenario.tracks.columns.id=taxi
  header: null       # the columns of a table of fixes that has no header
  coordinates: null  # of x and y: metres or degrees; null judges by the file
  time_unit: null    # of a table's numeric times
  decimal: null      # a table's decimal mark: point or comma
  persons: null      # the ids or types of those on foot in a table, with * for any text; null judges by the file
  absent_s: null     # without a fix; null is one period for SUMO, and else three usual intervals
  departed_s: null   # without a fix, after which a cache is lost; null is absent_s, but at least 600 outside SUMO
  join: null         # of users and tracks: ids or seats; null is ids where ids and clock are shared
  edge_xy: []        # edge nodes in the file's coordinates; none lays them out to cover the tracks
  homes: 100         # spots near the edge nodes, at which absent requesters are served

radio:
  bandwidth_hz: 1.0e6  # of each link
  noise_dbm: -114
  edge_gain_dbi: 8
  terminal_gain_dbi: 3
  edge_noise_figure_db: 5
  terminal_noise_figure_db: 9
  antenna_rise_m: 23.5  # an edge node's antenna above a terminal's
  v2i_loss_at_1km_db: 128.1
  v2i_loss_slope_db: 37.6
  v2i_shadowing_db: 8
  v2i_shadowing_m: 50   # the distance over which shadowing changes
  v2v_loss_at_1m_db: 32.4  # at 1 GHz
  v2v_loss_slope_db: 20
  v2v_carrier_ghz: 5.9
  v2v_shadowing_db: 3
  v2v_range_m: 200
  fast_fading: true     # Rayleigh
  min_bits_per_hz: 0.15  # the sturdiest coding, which bounds a deep fade

costs:
  access_bps: 12.0e6  # between a user and the cache, where there is no radio
  wire_bps: 15.0e6    # between neighbouring edge nodes
  backhaul_bps: 10.0e6
  backhaul_rtt_s: 0.05
  edge_power_w: 1.0       # 30 dBm
  terminal_power_w: 0.2   # 23 dBm
  wire_power_w: 2.0
  backhaul_power_w: 10.0
  local_cpu_hz: 1.0e9
  kappa: 1.0e-27          # a local cycle takes kappa * hz^2 joules
  edge_cpu_hz: 10.0e9
  edge_cpu_power_w: 10.0
  beta: 1.0               # multiplies every energy

demand:
  task_share: 0.3
  result_ratio: 0.1    # a task's result over its input
  cycles_per_bit: 1000  # the median task's, for each bit of input
  cycles_spread: 1.0   # standard deviation of its logarithm
  deadline_min_s: 0.5  # each item's deadline is uniform between the two
  deadline_max_s: 3.0

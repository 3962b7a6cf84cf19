# Machines of your own, reached over ssh. Each needs Python 3.14 (any patch version), its venv
# module and rsync, and for a GPU NVIDIA's driver 580 or later. From the repository's root:
#
#   clusters/bundle.sh && ray up clusters/ssh.yaml
cluster_name: skewtune
auth_mode: token

# Yours. Ray's ports are open on these machines, so they belong on a private network.
provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11]
auth:
  ssh_user: ubuntu
  # It is copied to the head, which starts the workers: make one for this cluster alone.
  ssh_private_key: ~/.ssh/skewtune

# Every node gets these, so studies and data go to the head by `ray rsync-up` instead.
file_mounts:
  ~/skewtune-bundle: dist/cluster

setup_commands:
  - bash ~/skewtune-bundle/install.sh ~/skewtune-env
  - grep -qs skewtune-env ~/.bashrc || echo 'export PATH=~/skewtune-env/bin:$PATH' >> ~/.bashrc

# `ray stop` ends all of this user's Ray processes on the machine.
# A node takes the address that ssh reached it at: without a default route Ray guesses wrong.
# SKEWTUNE_RAY_OPTIONS in a machine's ~/.bashrc, such as --num-cpus=8, limits what it offers.
# The autoscaler is the old one, since with this provider Ray 2.61's new one starts no worker.
# By default Ray rejects a worker whose Python has another patch version than the head's.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --disable-usage-stats --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
    --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3) $SKEWTUNE_RAY_OPTIONS
worker_start_ray_commands:
  - ray stop
  - >-
    RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
    --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3) $SKEWTUNE_RAY_OPTIONS

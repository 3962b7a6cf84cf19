# AWS: a head that runs only the driver, and autoscaled spot workers. Replace the
# security group and the image, `pip install boto3`, and from the repository's root:
#
#   clusters/bundle.sh && ray up clusters/aws.yaml
cluster_name: skewtune
auth_mode: token
max_workers: 12
idle_timeout_minutes: 3

provider:
  type: aws
  region: us-east-2
  cache_stopped_nodes: false # a stopped node's disk is still billed
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # On demand, since it holds the study directory.
  head:
    max_workers: 0
    resources: {CPU: 0}
    node_config: &machine
      InstanceType: m6i.xlarge
      # Yours: all traffic within the group, and ssh from your address. If none is named, Ray
      # makes a group that opens port 22 to every address.
      SecurityGroupIds: [sg-REPLACE]
      # Yours: Ubuntu with Python 3.14, its venv module, and NVIDIA's driver 580 or later.
      ImageId: ami-REPLACE
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  cpu-spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      <<: *machine
      InstanceType: c6i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
  gpu-spot:
    min_workers: 0
    max_workers: 4
    # Eight cores, so that one GPU can be shared down to --gpus-per-trial 0.125.
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *machine
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}

# Every node gets these, so studies and data go to the head by `ray rsync-up` instead.
file_mounts:
  ~/skewtune-bundle: dist/cluster

setup_commands:
  - bash ~/skewtune-bundle/install.sh ~/skewtune-env
  - grep -qs skewtune-env ~/.bashrc || echo 'export PATH=~/skewtune-env/bin:$PATH' >> ~/.bashrc
head_setup_commands:
  # For the autoscaler, and for s3:// datasets and storage URIs.
  - ~/skewtune-env/bin/pip install --quiet boto3 s3fs

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --disable-usage-stats --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
# By default Ray rejects a worker whose Python has another patch version than the head's.
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

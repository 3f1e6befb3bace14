# A Ray cluster on AWS: a CPU head, and GPU workers that exist only while a stage needs them.
# It is validated offline and has never been launched. docs/clusters.md says what to set first.
cluster_name: greentilt
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py314-gpu
  container_name: greentilt
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 6} # of 8; the driver and Ray itself need the rest
    node_config:
      InstanceType: m6i.2xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
      # Shared storage is your S3 bucket. Both profiles must be able to list, read, write and delete in it,
      # and the head's must also launch instances with the workers' profile.
      IamInstanceProfile: {Name: greentilt-head}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: greentilt-worker}

# Run `ray up` from the root of a clone.
file_mounts:
  ~/greentilt: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

# The same on every node: the driver looks for vLLM where it runs, and Ray's versions must match.
setup_commands:
  - cd ~/greentilt && pip install ".[vllm]" ray==2.61.0
head_setup_commands:
  - pip install boto3

# The dashboard listens on the head's loopback only. `ray dashboard cluster.yaml` forwards it over SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats

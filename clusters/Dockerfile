# The image for rayjob.yaml. From the repository's root:
#
#   clusters/bundle.sh && docker build -f clusters/Dockerfile -t IMAGE dist/cluster
#
# GPU nodes need NVIDIA's driver 580 or later, since torch's wheels are built with CUDA 13.
FROM python:3.14-slim
# KubeRay's health probes may call wget.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 wget && rm -r /var/lib/apt/lists
COPY . /opt/skewtune-bundle
# Into the system's Python, since a login shell resets PATH.
RUN PIP_NO_CACHE_DIR=1 bash /opt/skewtune-bundle/install.sh /usr/local
# Where GKE mounts NVIDIA's driver. Its nodes leave it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
# By default Ray rejects a pod whose Python has another patch version, as a rebuilt image's may.
ENV RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
RUN useradd --create-home --uid 1000 skewtune
USER 1000
WORKDIR /home/skewtune
# Without this file in its home, a Ray head asks the cloud providers' metadata addresses.
RUN echo 'provider: {type: local}' > ray_bootstrap_config.yaml

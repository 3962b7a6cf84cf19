# One study on Kubernetes, on a cluster that KubeRay (1.6 or later) makes for it and then removes.
# Put your image (see Dockerfile) in place of IMAGE, and:
#
#   kubectl create configmap skewtune-study --from-file=clusters/study.yaml
#   kubectl apply -f clusters/rayjob.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skewtune-studies
spec:
  accessModes: [ReadWriteOnce] # a block device, which suits SQLite; only the head mounts it
  resources:
    requests: {storage: 20Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: skewtune
spec:
  entrypoint: >-
    python /opt/skewtune-bundle/submit.py /study/study.yaml --foreground --out /studies/study
    --gpus-per-trial 0.25
  backoffLimit: 2 # each retry gets a new cluster, and resumes
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0" # as in dist/cluster/versions.txt
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          restartPolicy: Never
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: IMAGE
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:9/"}
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: study, mountPath: /study, readOnly: true}
                - {name: studies, mountPath: /studies}
          volumes:
            - name: study
              configMap: {name: skewtune-study}
            - name: studies
              persistentVolumeClaim: {claimName: skewtune-studies}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: worker
                image: IMAGE
                resources:
                  limits: {cpu: "8", memory: 16Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: IMAGE
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}

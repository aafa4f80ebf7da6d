# A campaign in the simulator, as eight pods that each take a shard of the seeds.
# It needs Kubernetes 1.29 or later, and no privileges. See docs/ci.md.
#
# User or group 1000 must be able to write to the volume. By default Kubernetes does not apply fsGroup
# to a ReadWriteMany one: that takes a CSI driver with fsGroupPolicy File. Otherwise have the storage
# class or the export give it that owner, or add the group that does own it as supplementalGroups in both Jobs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: zabotage-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: zabotage-campaign
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A shard that finds a failure exits with 1. It must neither run again nor stop the others.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: shard
          # Make it with `zabotage image`, and push it to where your cluster can pull it.
          image: zabotage:local
          args:
            - campaign
            - swarm
            - --on=sim
            - --seeds=1-1000000
            # As many as completions. Which of them this pod is, zabotage takes from JOB_COMPLETION_INDEX.
            - --shard=8
            - --for=2h
            - --max-unknown=1
            - --out=/data/shards/$(JOB_COMPLETION_INDEX)
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /data}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: zabotage-results}

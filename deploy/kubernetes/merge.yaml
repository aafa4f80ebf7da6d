# Joins the shards of campaign.yaml. Apply it once that Job has ended, whether it completed or failed.
apiVersion: batch/v1
kind: Job
metadata:
  name: zabotage-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: merge
          image: zabotage:local
          args: [merge, /data/shards, --max-unknown=1, --out=/data/merged]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /data}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: zabotage-results}

# A gate in eight shards. For a sweep, put "sweep REPLAY" in place of "run replays".
# The image holds faultproxy, the replays and whatever their services need. An index counts from 0, and a shard from 1.
apiVersion: batch/v1
kind: Job
metadata: {name: gate}
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 0 # a retry would hide a flaky case
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: your-replays
          command: [sh, -c]
          args:
            - i=`expr $JOB_COMPLETION_INDEX + 1`; exec faultproxy run replays --shard $i/8 --out /reports/shards/$i
          volumeMounts: [{name: reports, mountPath: /reports}]
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: reports} # ReadWriteMany, and empty at the start

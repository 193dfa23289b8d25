AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Inlay turns uploads to S3 into partitioned Parquet tables in the Glue catalog.

# As written, this sends each upload under SourcePrefix to `convert`, and its first folder names the table.
# `make deploy` derives a stack from it (scripts/stack.py): it leaves out the functions that have no work, and with
# JOBS= it replaces the rule and narrows the permissions. A function's resources all start with its name.

Parameters:
  Bucket:
    Type: String
    Description: The bucket that holds the lake.
    AllowedPattern: "[a-z0-9][a-z0-9.-]+"
  CreateBucket:
    Type: String
    Description: Whether the stack creates Bucket. A source bucket that already exists must send its events to EventBridge.
    AllowedValues: ["true", "false"]
    Default: "false"
  LakePrefix:
    Type: String
    Description: Where in Bucket the tables go. Empty, or ends with a slash.
    AllowedPattern: "([^*?$]+/)?"
    Default: lake/
  SourceBucket:
    Type: String
    Description: The bucket that receives the uploads. Empty for Bucket itself.
    Default: ""
  SourcePrefix:
    Type: String
    Description: The first folder under this prefix names the table. It must not overlap the lake.
    AllowedPattern: "([^*?$]+/)?"
    Default: incoming/
  Database:
    Type: String
    Description: The Glue database. Empty for the catalog that is embedded in the lake.
    AllowedPattern: "[a-z0-9_-]*"
    Default: inlay
  CreateDatabase:
    Type: String
    Description: Whether the stack creates Database.
    AllowedValues: ["true", "false"]
    Default: "true"
  KmsKeyArn:
    Type: String
    Description: A KMS key for all that is written to the lake. Empty for the bucket's own encryption.
    AllowedPattern: "(arn:[^:]+:kms:.+:key/.+)?"
    Default: ""
  MaskKey:
    Type: String
    NoEcho: true
    Description: The secret key of a `mask` step's hashes. Changing it changes every hash.
    Default: ""
  Architecture:
    Type: String
    AllowedValues: [x86_64, arm64]
    Default: x86_64
  MemorySize:
    Type: Number
    Description: Megabytes for each function. Each 1,769 buy one core.
    MinValue: 256
    MaxValue: 10240
    Default: 1024
  EphemeralStorage:
    Type: Number
    Description: Megabytes of disk for rows that spill when an object has many partitions.
    MinValue: 512
    MaxValue: 10240
    Default: 4096
  BatchWindow:
    Type: Number
    Description: Seconds to gather uploads. A longer window gives fewer, larger files.
    MinValue: 1
    MaxValue: 300
    Default: 10
  MaximumConcurrency:
    Type: Number
    Description: How many instances of each function may work on its queue at once.
    MinValue: 2
    MaxValue: 1000
    Default: 10
  AlarmEmail:
    Type: String
    Description: An address that is told of each alarm, once it has confirmed. Others can subscribe to AlarmTopic.
    AllowedPattern: "([^@ ]+@[^@ ]+)?"
    Default: ""
  AlarmRejects:
    Type: Number
    Description: This many rejected records in five minutes raise an alarm.
    MinValue: 1
    Default: 1
  AlarmQueueAge:
    Type: Number
    Description: An upload that has waited this many seconds raises an alarm. One retry takes 1,260.
    MinValue: 60
    Default: 1800

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  CreatesBucket: !Equals [!Ref CreateBucket, "true"]
  UsesGlue: !Not [!Equals [!Ref Database, ""]]
  CreatesDatabase: !And [!Condition UsesGlue, !Equals [!Ref CreateDatabase, "true"]]
  UsesKms: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasSourceBucket: !Not [!Equals [!Ref SourceBucket, ""]]
  HasSourcePrefix: !Not [!Equals [!Ref SourcePrefix, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: !Ref MemorySize
    EphemeralStorage: {Size: !Ref EphemeralStorage}
    Timeout: 900
    Environment:
      Variables:
        INLAY_JOBS: ""
        INLAY_LAKE: !Sub s3://${Bucket}/${LakePrefix}
        INLAY_DATABASE: !Ref Database
        INLAY_PREFIX: !Ref SourcePrefix
        INLAY_KMS_KEY: !Ref KmsKeyArn
        INLAY_MASK_KEY: !Ref MaskKey
        INLAY_ROUTED: "true"
        INLAY_STACK: !Ref AWS::StackName
        # Huge pages would add 20 to 40 MB, and the time that they save is spent waiting for the network anyway.
        MIMALLOC_ALLOW_THP: "0"

Resources:
  LakeBucket:
    Type: AWS::S3::Bucket
    Condition: CreatesBucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Ref Bucket
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - UsesKms
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      NotificationConfiguration:
        EventBridgeConfiguration: {EventBridgeEnabled: true}
      LifecycleConfiguration:
        Rules:
          # A function that is killed can't abort its own uploads, and their parts are billed.
          - Id: inlay-abort-stale-uploads
            Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}

  GlueDatabase:
    Type: AWS::Glue::Database
    Condition: CreatesDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseInput: {Name: !Ref Database}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Shared, because any function may have to finish a batch that another one left.
  LakePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Objects
            Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}*
          # On the whole bucket: without this, S3 answers 403 where the ledger needs to see a 404.
          - Sid: Listing
            Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}
          - !If
            - UsesGlue
            - Sid: Tables
              Effect: Allow
              Action:
                - glue:GetTable
                - glue:CreateTable
                - glue:UpdateTable
                - glue:GetPartition
                - glue:GetPartitions
                - glue:BatchGetPartition
                - glue:CreatePartition
                - glue:BatchCreatePartition
                - glue:UpdatePartition
                - glue:BatchUpdatePartition
                - glue:CreatePartitionIndex
              Resource:
                - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:catalog
                - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:database/${Database}
                - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:table/${Database}/*
            - !Ref AWS::NoValue
          - !If
            - UsesKms
            - Sid: Key
              Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition:
                StringLike: {kms:ViaService: s3.*.amazonaws.com}
            - !Ref AWS::NoValue

  ConvertFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: convert}
    Properties:
      CodeUri: .
      Role: !GetAtt ConvertRole.Arn
      LoggingConfig: {LogGroup: !Ref ConvertLogs}
      Events:
        Uploads:
          Type: SQS
          Properties:
            Queue: !GetAtt ConvertQueue.Arn
            BatchSize: 500
            MaximumBatchingWindowInSeconds: !Ref BatchWindow
            ScalingConfig: {MaximumConcurrency: !Ref MaximumConcurrency}
            FunctionResponseTypes: [ReportBatchItemFailures]

  ConvertQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      # Outlasts the longest window and the function's timeout together.
      VisibilityTimeout: 1260
      # Singling out an object that kills the function takes up to four deliveries.
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 10}

  ConvertQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref ConvertQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt ConvertQueue.Arn
            Condition:
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*

  ConvertLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  ConvertRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref LakePolicy]
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ConvertLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt ConvertQueue.Arn
        - PolicyName: sources
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Source}/${SourcePrefix}*
                  - Source: !If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Source}
                  - Source: !If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]

  ConvertUploadsRule:
    Type: AWS::Events::Rule
    DependsOn: ConvertQueuePolicy
    Properties:
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail:
          bucket:
            name: [!If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]]
          object:
            key: [!If [HasSourcePrefix, {prefix: !Ref SourcePrefix}, {exists: true}]]
      Targets:
        - {Id: queue, Arn: !GetAtt ConvertQueue.Arn}

  PartitionFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: partition}
    Properties:
      CodeUri: .
      Role: !GetAtt PartitionRole.Arn
      LoggingConfig: {LogGroup: !Ref PartitionLogs}
      Events:
        Uploads:
          Type: SQS
          Properties:
            Queue: !GetAtt PartitionQueue.Arn
            BatchSize: 500
            MaximumBatchingWindowInSeconds: !Ref BatchWindow
            ScalingConfig: {MaximumConcurrency: !Ref MaximumConcurrency}
            FunctionResponseTypes: [ReportBatchItemFailures]

  PartitionQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 1260
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 10}

  PartitionQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref PartitionQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt PartitionQueue.Arn
            Condition:
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*

  PartitionLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  PartitionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref LakePolicy]
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt PartitionLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt PartitionQueue.Arn

  RemapFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: remap}
    Properties:
      CodeUri: .
      Role: !GetAtt RemapRole.Arn
      LoggingConfig: {LogGroup: !Ref RemapLogs}
      Events:
        Uploads:
          Type: SQS
          Properties:
            Queue: !GetAtt RemapQueue.Arn
            BatchSize: 500
            MaximumBatchingWindowInSeconds: !Ref BatchWindow
            ScalingConfig: {MaximumConcurrency: !Ref MaximumConcurrency}
            FunctionResponseTypes: [ReportBatchItemFailures]

  RemapQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 1260
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 10}

  RemapQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref RemapQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt RemapQueue.Arn
            Condition:
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*

  RemapLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  RemapRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref LakePolicy]
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RemapLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt RemapQueue.Arn

  # It serves the crawlers of a jobs file. Its role can change no table's files.
  CrawlFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: crawl}
    Properties:
      CodeUri: .
      Role: !GetAtt CrawlRole.Arn
      LoggingConfig: {LogGroup: !Ref CrawlLogs}
      Events:
        Uploads:
          Type: SQS
          Properties:
            Queue: !GetAtt CrawlQueue.Arn
            BatchSize: 500
            MaximumBatchingWindowInSeconds: !Ref BatchWindow
            # The least that Lambda allows, since crawls of one source take turns.
            ScalingConfig: {MaximumConcurrency: 2}
            FunctionResponseTypes: [ReportBatchItemFailures]

  CrawlQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 1260
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 10}

  CrawlQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref CrawlQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt CrawlQueue.Arn
            Condition:
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*

  CrawlLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  CrawlRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CrawlLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt CrawlQueue.Arn
        - PolicyName: catalog
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/*
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/crawls/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}
              - !If
                - UsesGlue
                - Effect: Allow
                  Action:
                    - glue:GetTable
                    - glue:CreateTable
                    - glue:UpdateTable
                    - glue:GetPartition
                    - glue:GetPartitions
                    - glue:BatchGetPartition
                    - glue:CreatePartition
                    - glue:BatchCreatePartition
                    - glue:UpdatePartition
                    - glue:BatchUpdatePartition
                    - glue:DeletePartition
                    - glue:BatchDeletePartition
                  Resource:
                    - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:catalog
                    - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:database/${Database}
                    - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:table/${Database}/*
                - Effect: Allow
                  Action: [s3:PutObject, s3:DeleteObject]
                  Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/catalog/*
              - !If
                - UsesKms
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: s3.*.amazonaws.com}
                - !Ref AWS::NoValue

  # It serves the Iceberg tables of a jobs file. `make deploy` narrows its role to them.
  CompactFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: compact}
    Properties:
      CodeUri: .
      Role: !GetAtt CompactRole.Arn
      LoggingConfig: {LogGroup: !Ref CompactLogs}
      Events:
        Timer:
          Type: Schedule
          Properties:
            Schedule: rate(1 hour)
            Input: '{"compact": true}'

  CompactLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  CompactRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CompactLogs.Arn
        - PolicyName: tables
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Files
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/catalog/*
                  - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/ledger/*/tombstones/*
                  - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}*
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}
              - !If
                - UsesGlue
                - Effect: Allow
                  Action: [glue:GetTable, glue:UpdateTable]
                  Resource:
                    - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:catalog
                    - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:database/${Database}
                    - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:table/${Database}/*
                - !Ref AWS::NoValue
              - !If
                - UsesKms
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: s3.*.amazonaws.com}
                - !Ref AWS::NoValue

  # A jobs file connects it to the streams that its jobs read.
  StreamFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: stream}
    Properties:
      CodeUri: .
      Role: !GetAtt StreamRole.Arn
      LoggingConfig: {LogGroup: !Ref StreamLogs}

  StreamLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  StreamRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref LakePolicy]
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt StreamLogs.Arn

  # Its input is {"function", "job", "bucket", "prefix", "concurrency"}: see docs/deploying.md.
  BackfillMachine:
    Type: AWS::StepFunctions::StateMachine
    Metadata:
      # The cfn-lint inside SAM checks a task's ARN before its substitutions are made.
      cfn-lint: {config: {ignore_checks: [E3601]}}
    Properties:
      # Named, so that its role can let it start its own children.
      StateMachineName: !Sub ${AWS::StackName}-backfill
      RoleArn: !GetAtt BackfillRole.Arn
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        Bucket: !Ref Bucket
        Results: !Sub ${LakePrefix}_inlay/backfills
      Definition:
        StartAt: Objects
        States:
          Objects:
            Type: Map
            ItemReader:
              Resource: arn:${Partition}:states:::s3:listObjectsV2
              Parameters: {Bucket.$: $.bucket, Prefix.$: $.prefix}
            ItemSelector: {Key.$: $$.Map.Item.Value.Key}
            ItemBatcher:
              MaxItemsPerBatch: 500
              # A reply holds them again, beside its report, within 256 KiB.
              MaxInputBytesPerBatch: 180000
              BatchInput: {function.$: $.function, job.$: $.job, bucket.$: $.bucket}
            MaxConcurrencyPath: $.concurrency
            # One bad object must not stop the others.
            ToleratedFailurePercentage: 100
            ItemProcessor:
              ProcessorConfig: {Mode: DISTRIBUTED, ExecutionType: STANDARD}
              StartAt: Load
              States:
                Load:
                  Type: Task
                  Resource: arn:${Partition}:states:::lambda:invoke
                  Parameters: {FunctionName.$: $.BatchInput.function, Payload.$: $}
                  OutputPath: $.Payload
                  Retry:
                    # The function has refused the event itself.
                    - {ErrorEquals: [LoadFailed], MaxAttempts: 0}
                    - ErrorEquals: [Lambda.TooManyRequestsException]
                      IntervalSeconds: 5
                      MaxDelaySeconds: 120
                      MaxAttempts: 100
                      JitterStrategy: FULL
                    # Singling out an object that kills the function takes up to four tries.
                    - {ErrorEquals: [States.ALL], IntervalSeconds: 20, BackoffRate: 1.5, MaxAttempts: 6}
                  Next: Check
                Check:
                  Type: Choice
                  Choices:
                    - {Variable: $.left, NumericGreaterThan: 0, Next: Pause}
                    - {Variable: $.failed, NumericGreaterThan: 0, Next: Failed}
                  Default: Loaded
                Pause: {Type: Wait, SecondsPath: $.wait, Next: Load}
                Failed: {Type: Fail, Error: ObjectsFailed, CausePath: States.JsonToString($.report)}
                Loaded: {Type: Succeed}
            ResultWriter:
              Resource: arn:${Partition}:states:::s3:putObject
              Parameters: {Bucket: "${Bucket}", Prefix: "${Results}"}
            End: true

  BackfillRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: states.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: backfill
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Functions
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!GetAtt ConvertFunction.Arn, !GetAtt PartitionFunction.Arn, !GetAtt RemapFunction.Arn]
              - Sid: Listing
                Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Source}
                  - Source: !If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]
              - Sid: Results
                Effect: Allow
                Action: [s3:PutObject, s3:GetObject, s3:ListMultipartUploadParts, s3:AbortMultipartUpload]
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${LakePrefix}_inlay/backfills/*
              - Sid: StartChildren
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-backfill
              - Sid: FollowChildren
                Effect: Allow
                Action: [states:DescribeExecution, states:StopExecution, states:RedriveExecution]
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-backfill/*
              - !If
                - UsesKms
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: s3.*.amazonaws.com}
                - !Ref AWS::NoValue

  # A function of its own, because it loads again whatever any job left, and so may read every source.
  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: convert}
    Properties:
      CodeUri: .
      Role: !GetAtt SweepRole.Arn
      LoggingConfig: {LogGroup: !Ref SweepLogs}
      Events:
        Timer:
          Type: Schedule
          Properties:
            Schedule: rate(15 minutes)
            Input: '{"sweep": true}'

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 30}

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [!Ref LakePolicy]
      Policies:
        - PolicyName: runtime
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SweepLogs.Arn
        - PolicyName: sources
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Source}/${SourcePrefix}*
                  - Source: !If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Source}
                  - Source: !If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Uploads were given up on. See `inlay status`, mend the cause, and redrive the dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RejectsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Records were rejected. See `inlay rejects`, mend the job, and run `inlay replay`.
      Namespace: Inlay
      MetricName: rows_rejected
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Threshold: !Ref AlarmRejects
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # Schedules and the sweep have no queue, so no other alarm would tell of their failures.
  FailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An object, a scheduled run or a sweep failed. The dashboard lists the reasons.
      Namespace: Inlay
      MetricName: failed
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ConvertQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Uploads are waiting for convert. Either one keeps failing, or it needs more concurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt ConvertQueue.QueueName}]
      Statistic: Maximum
      Threshold: !Ref AlarmQueueAge
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  PartitionQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Uploads are waiting for partition. Either one keeps failing, or it needs more concurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt PartitionQueue.QueueName}]
      Statistic: Maximum
      Threshold: !Ref AlarmQueueAge
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RemapQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Uploads are waiting for remap. Either one keeps failing, or it needs more concurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt RemapQueue.QueueName}]
      Statistic: Maximum
      Threshold: !Ref AlarmQueueAge
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CrawlQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Uploads are waiting for crawl. Either one keeps failing, or it needs more concurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt CrawlQueue.QueueName}]
      Statistic: Maximum
      Threshold: !Ref AlarmQueueAge
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # `make deploy` gives each of its functions, queues, logs and alarms a place here (scripts/dashboard.py).
  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {"start": "-PT24H", "widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${DeadLettersAlarm.Arn}", "${RejectsAlarm.Arn}", "${FailuresAlarm.Arn}", "${ConvertQueueAgeAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Rows", "stat": "Sum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["Inlay", "rows_out", "stack", "${AWS::StackName}"],
              ["Inlay", "rows_rejected", "stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Objects", "stat": "Sum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["Inlay", "objects", "stack", "${AWS::StackName}"],
              ["Inlay", "failed", "stack", "${AWS::StackName}"],
              ["Inlay", "objects_read", "stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Bytes", "stat": "Sum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["Inlay", "bytes_in", "stack", "${AWS::StackName}"],
              ["Inlay", "bytes_out", "stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Age of the oldest message", "stat": "Maximum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${ConvertQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages waiting", "stat": "Maximum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ConvertQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetters.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Invocations", "stat": "Sum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["AWS/Lambda", "Invocations", "FunctionName", "${ConvertFunction}"],
              ["AWS/Lambda", "Invocations", "FunctionName", "${SweepFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Longest invocation", "stat": "Maximum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["AWS/Lambda", "Duration", "FunctionName", "${ConvertFunction}"],
              ["AWS/Lambda", "Duration", "FunctionName", "${SweepFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Errors, timeouts included", "stat": "Sum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${ConvertFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${SweepFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Throttles", "stat": "Sum", "period": 300, "region": "${AWS::Region}", "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${ConvertFunction}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${SweepFunction}"]]}},
          {"type": "log", "width": 24, "height": 6, "properties": {
            "title": "Failures", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${ConvertLogs}' | SOURCE '${SweepLogs}' | filter failed > 0 | fields @timestamp, function, failed, failures.0.source, coalesce(failures.0.message, failures.0) as reason | sort @timestamp desc | limit 50"}}
        ]}

Outputs:
  Lake:
    Value: !Sub s3://${Bucket}/${LakePrefix}
  Source:
    Value: !Sub
      - s3://${Source}/${SourcePrefix}
      - Source: !If [HasSourceBucket, !Ref SourceBucket, !Ref Bucket]
  Dashboard:
    Description: Its name in CloudWatch.
    Value: !Ref Dashboard
  AlarmTopic:
    Description: Subscribe a pager or a chat to it.
    Value: !Ref AlarmTopic
  Backfill:
    Description: The state machine that `inlay run --on-aws` starts.
    Value: !Ref BackfillMachine
  ConvertFunction:
    Value: !GetAtt ConvertFunction.Arn
  PartitionFunction:
    Value: !GetAtt PartitionFunction.Arn
  RemapFunction:
    Value: !GetAtt RemapFunction.Arn
  DeadLetterQueue:
    Description: Holds the events of objects that failed ten times.
    Value: !Ref DeadLetters

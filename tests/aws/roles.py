"""A deployment's functions and what their roles allow, with the template filled in as CloudFormation would."""

import re

from scripts.calls import ACCOUNT
from scripts.local import REGION

NO_VALUE = object()
PSEUDO = {"AWS::Partition": "aws", "AWS::Region": REGION, "AWS::AccountId": ACCOUNT, "AWS::StackName": "inlay"}


def listed(value):
    return value if isinstance(value, list) else [value]


def matches(pattern, arn):
    """`${*}` is a plain star."""
    wildcards = {"*": ".*", "?": "."}
    parts = re.findall(r"\$\{(.)\}|(.)", pattern)
    return re.fullmatch("".join(wildcards.get(other) or re.escape(plain + other) for plain, other in parts), arn, re.S)


class Stack:
    def __init__(self, deployment, **overrides):
        self.template, self.resources = deployment.template, deployment.template["Resources"]
        self.values = {name: one.get("Default") for name, one in self.template["Parameters"].items()} | PSEUDO
        self.values |= overrides | deployment.parameters | {"AWS::NoValue": NO_VALUE}
        self.values |= {"Bucket": deployment.lake.bucket, "LakePrefix": deployment.lake.key}
        self.values["Database"] = deployment.database

    def fill(self, value):
        match value:
            case {"Ref": name}:
                return self.values.get(name, name)
            case {"Fn::GetAtt": names}:
                return ".".join(names)
            case {"Fn::If": [condition, yes, no]}:
                return self.fill(yes if self.fill(self.template["Conditions"][condition]) else no)
            case {"Fn::Equals": [left, right]}:
                return self.fill(left) == self.fill(right)
            case {"Fn::Not": [condition]}:
                return not self.fill(condition)
            case {"Fn::Sub": text}:
                text, own = text if isinstance(text, list) else (text, {})
                known = self.values | self.fill(own)
                return re.sub(r"\$\{(!?)(.*?)\}", lambda m: f"${{{m[2]}}}" if m[1] else known[m[2]], text)
            case dict():
                return {name: self.fill(inner) for name, inner in value.items()}
            case list():
                return [filled for filled in map(self.fill, value) if filled is not NO_VALUE]
        return value

    def of_type(self, kind):
        return {name: one for name, one in self.resources.items() if one["Type"] == kind}

    @property
    def actors(self):
        """All that have a role."""
        return sorted(name.removesuffix("Role") for name in self.of_type("AWS::IAM::Role"))

    def program(self, function):
        return self.resources[f"{function}Function"]["Metadata"]["BuildProperties"]["Binary"]

    @property
    def environment(self):
        return self.fill(self.template["Globals"]["Function"]["Environment"]["Variables"])

    @property
    def backfill(self):
        return self.fill(self.resources["BackfillMachine"]["Properties"])

    def grants(self, function):
        """Each as the resource that holds its policy, an action and a pattern of ARNs. "Backfill" is the machine."""
        if function == "Backfill":
            name = self.backfill["RoleArn"].removesuffix(".Arn")
        else:
            name = self.resources[f"{function}Function"]["Properties"]["Role"]["Fn::GetAtt"][0]
        role = self.fill(self.resources[name]["Properties"])
        policies = [(name, policy) for policy in role["Policies"]]
        policies += [
            (name, self.fill(self.resources[name]["Properties"])) for name in role.get("ManagedPolicyArns", [])
        ]
        statements = [(holder, one) for holder, policy in policies for one in policy["PolicyDocument"]["Statement"]]
        assert {one["Effect"] for _, one in statements} == {"Allow"}
        return {
            (holder, action, pattern)
            for holder, one in statements
            for action in listed(one["Action"])
            for pattern in listed(one["Resource"])
        }

    def serves_lambda(self, function, action, pattern):
        """Whether Lambda itself uses the grant, to write the function's log or to fetch its events."""
        events = self.fill(self.resources[f"{function}Function"]["Properties"].get("Events", {})).values()
        sources = [event["Properties"].get("Queue") for event in events]
        for mapping in self.fill(self.of_type("AWS::Lambda::EventSourceMapping")).values():
            if mapping["Properties"]["FunctionName"] == f"{function}Function":
                sources.append(mapping["Properties"]["EventSourceArn"])
        if action in ("logs:CreateLogStream", "logs:PutLogEvents"):
            return pattern == f"{function}Logs.Arn"
        return pattern in sources and bool(re.search(":(Get|Describe|ListShards|ReceiveMessage|DeleteMessage)", action))
